// The usual loop, for images.py: decode, write, launch, read, encode, with the kernel of image/sobel. It stands for a
// user's program with the usual codecs: libpng, and libjpeg as pdlb calls it.
// Usage: plain-images DEVICE PNG_COMPRESSION JPEG_QUALITY OUT_FOLDER PICTURES...

#include <fmt/core.h>

#include <fstream>
#include <string>
#include <vector>

#include "device/opencl/cl.hpp"
#include "device/opencl/discovery.hpp"
#include "io/formats/array_file.hpp"
#include "plain_png.hpp"
#include "support/embedded_file.hpp"

namespace pdlb::bench {

std::span<const EmbeddedFile> sobel_sources();

namespace {

class PlainSobel {
public:
    explicit PlainSobel(const std::string& selector)
        : device_(device::select_devices(device::discover_devices(), {selector}).front().handle, true),
          context_(device_),
          queue_(context_, device_) {
        std::string text = "#define GREY uchar\n";
        for (const EmbeddedFile& source : sobel_sources()) text += source.contents;
        const cl::Program program(context_, text);
        program.build(device_);
        kernel_ = {program, "sobel"};
    }

    /// Memory is kept from one image to the next.
    std::string edges_of(const std::string& file, const io::PictureEncoding& encoding) {
        const io::PictureHeader header = io::parse_picture_header(file);
        const io::ArrayLayout layout = io::picture_layout(header, {DataType{Scalar::u8}});
        if (layout.bytes() > room_.size()) {
            room_.resize(layout.bytes());
            image_ = {context_, CL_MEM_READ_ONLY, room_.size()};
            result_ = {context_, CL_MEM_WRITE_ONLY, room_.size()};
        }
        const auto pixels = std::span(room_).first(layout.bytes());
        const std::size_t height = layout.shape[0];
        const std::size_t width = layout.shape[1];
        const bool is_png = header.format == io::PictureFormat::png;
        is_png ? read_grey_png(file, pixels) : io::decode_picture(file, header, layout.type, pixels);
        queue_.enqueueWriteBuffer(image_, CL_FALSE, 0, pixels.size(), pixels.data());
        const cl::EnqueueArgs range(queue_, {(width + 255) / 256 * 16, (height + 15) / 16 * 16}, {16, 16});
        cl::KernelFunctor<cl::Buffer, cl::Buffer, cl_int, cl_int, cl_float> sobel(kernel_);
        sobel(range, image_, result_, cl_int(width), cl_int(height), 1);
        queue_.enqueueReadBuffer(result_, CL_TRUE, 0, pixels.size(), pixels.data());
        return is_png ? write_grey_png(pixels, width, encoding.compression)
                      : io::encode_picture(header.format, layout, pixels, encoding);
    }

private:
    cl::Device device_;
    cl::Context context_;
    cl::CommandQueue queue_;
    cl::Kernel kernel_;
    cl::Buffer image_;
    cl::Buffer result_;
    std::vector<std::byte> room_;
};

void run_plain_loop(const std::vector<std::string>& arguments) {
    PlainSobel sobel(arguments.at(0));
    const io::PictureEncoding encoding{.quality = std::stoi(arguments.at(2)),
                                       .compression = std::stoi(arguments.at(1))};
    const std::filesystem::path folder = arguments.at(3);
    for (const std::filesystem::path path : std::span(arguments).subspan(4)) {
        std::ofstream out;
        out.exceptions(std::ios::failbit | std::ios::badbit);
        out.open(folder / path.filename(), std::ios::binary);
        out << sobel.edges_of(read_file(path, UINT32_MAX), encoding) << std::flush;
    }
}

}  // namespace
}  // namespace pdlb::bench

int main(int argc, char** argv) {
    try {
        pdlb::bench::run_plain_loop({argv + 1, argv + argc});
        return 0;
    } catch (const std::exception& error) {
        fmt::print(stderr, "plain-images: {}\n", error.what());
        return 1;
    }
}
