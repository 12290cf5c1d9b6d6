"""Uses OpenCV's UMat, knowing nothing of pdlb, and prints a digest of each result. With `all`, it does much more."""

import hashlib
import os
import sys

# By itself, OpenCV takes only a GPU, and goes back to its own loops if a kernel fails.
os.environ |= {"OPENCV_OPENCL_DEVICE": ":CPU:0", "OPENCV_OPENCL_RAISE_ERROR": "1"}

import cv2
import numpy as np

colour = np.random.default_rng(1).integers(0, 256, (123, 157, 3), dtype=np.uint8)
grey = cv2.GaussianBlur(colour[:, :, 0], (5, 5), 1)
real = grey.astype(np.float32)
box = np.ones((3, 3), np.uint8)
turn = cv2.getRotationMatrix2D((60, 60), 20, 1.1)
U = cv2.UMat

FEW = {
    "cvtColor": lambda: cv2.cvtColor(U(colour), cv2.COLOR_BGR2GRAY),
    "resize": lambda: cv2.resize(U(grey), (200, 90)),
    "dilate": lambda: cv2.dilate(U(grey), box),
}
MORE = {
    "add": lambda: cv2.add(U(colour), U(colour)),
    "bilateralFilter": lambda: cv2.bilateralFilter(U(grey), 5, 20, 20),
    "blur": lambda: cv2.blur(U(colour), (5, 5)),
    "Canny": lambda: cv2.Canny(U(grey), 20, 60),
    "CLAHE": lambda: cv2.createCLAHE().apply(U(grey)),
    "cornerHarris": lambda: cv2.cornerHarris(U(grey), 2, 3, 0.04),
    "countNonZero": lambda: cv2.countNonZero(U(grey)),
    "dft": lambda: cv2.dft(U(real[:120, :128].copy())),
    "equalizeHist": lambda: cv2.equalizeHist(U(grey)),
    "Farneback": lambda: cv2.calcOpticalFlowFarneback(U(grey), U(grey[::-1].copy()), None, 0.5, 1, 9, 1, 5, 1.1, 0),
    "fastNlMeansDenoising": lambda: cv2.fastNlMeansDenoising(U(grey), None, 10, 3, 7),
    "filter2D": lambda: cv2.filter2D(U(real), -1, np.ones((5, 5), np.float32)),
    "flip": lambda: cv2.flip(U(colour), -1),
    "GaussianBlur": lambda: cv2.GaussianBlur(U(colour), (7, 7), 2),
    "gemm": lambda: cv2.gemm(U(real), U(real), 1, U(), 0, flags=cv2.GEMM_2_T),
    "integral": lambda: cv2.integral(U(grey)),
    "Laplacian": lambda: cv2.Laplacian(U(grey), cv2.CV_16S, ksize=5),
    "LUT": lambda: cv2.LUT(U(grey), U(np.arange(256, dtype=np.uint8)[::-1].copy())),
    "matchTemplate": lambda: cv2.matchTemplate(U(grey), U(grey[8:17, 8:19].copy()), cv2.TM_SQDIFF),
    "meanStdDev": lambda: cv2.meanStdDev(U(grey))[1],
    "medianBlur": lambda: cv2.medianBlur(U(grey), 3),
    "minMaxLoc": lambda: cv2.minMaxLoc(U(real))[:2],
    "norm": lambda: cv2.norm(U(grey)),
    "pyrDown": lambda: cv2.pyrDown(U(colour)),
    "pyrUp": lambda: cv2.pyrUp(U(grey)),
    "region": lambda: cv2.erode(U(U(grey), (10, 50), (7, 90)), box),
    "Sobel": lambda: cv2.Sobel(U(grey), cv2.CV_32F, 1, 0),
    "threshold": lambda: cv2.threshold(U(grey), 128, 255, cv2.THRESH_BINARY)[1],
    "transpose": lambda: cv2.transpose(U(colour)),
    "warpAffine": lambda: cv2.warpAffine(U(colour), turn, (150, 110)),
}

assert cv2.ocl.useOpenCL()
operations = FEW | MORE if "all" in sys.argv else {name: (FEW | MORE)[name] for name in sys.argv[1:]} or FEW
for name, operation in operations.items():
    result = operation()
    digest = hashlib.sha1(np.ascontiguousarray(result.get() if isinstance(result, U) else result))
    print(name, digest.hexdigest(), flush=True)
