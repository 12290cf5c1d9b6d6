#include "io/formats/known_format.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

#include "io/formats/array_file.hpp"
#include "support/text.hpp"

namespace pdlb::io {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view to_png = "convert it to PNG, TIFF or .npy";
constexpr std::string_view to_npy = "load it with NumPy or its own library, and save each array with numpy.save";
constexpr std::string_view to_csv = "save it as CSV";
constexpr std::string_view unpack = "unpack it first";

/// Those that pdlb reads are in `array_formats`.
constexpr auto known_formats = std::to_array<KnownFormat>({
    {"a camera's raw image or a slide", ".svs .dng .cr2 .nef .arw ", to_png},
    {"a GIF image", ".gif ", to_png},
    {"a WebP image", ".webp ", to_png},
    {"a HEIF or AVIF image", ".heic .heif .avif ", to_png},
    {"a JPEG 2000 or JPEG XL image", ".jp2 .j2k .jpx .jxl ", to_png},
    {"a Netpbm image", ".pgm .ppm .pbm .pnm .pam .pfm ", to_png},
    {"an OpenEXR image", ".exr ", to_npy},
    {"an image", ".tga .psd .ico .hdr .qoi .dds .svg .pdf .apng .mpo .pcx .eps ", to_png},
    {"a microscope's image", ".czi .nd2 .lif .lsm .ims .dm3 .dm4 ", to_npy},
    {"a map or a point cloud", ".shp .gpkg .geojson .kml .las .laz .pcd ", to_npy},
    {"a Zarr, ROOT, Avro or ORC file", ".zarr .root .avro .orc ", to_npy},
    {"an HDF4 file", ".h4 ", to_npy},
    {"a NetCDF file", ".nc .nc4 .cdf ", to_npy},
    {"a GRIB file", ".grib .grib2 .grb .grb2 ", to_npy},
    {"a FITS file", ".fits .fit .fts ", to_npy},
    {"a DICOM file", ".dcm .dicom ", to_npy},
    {"a NIfTI file", ".nii ", to_npy},
    {"a volume or a mesh", ".nrrd .mha .mhd .mrc .vtk .vti .vtu .ply .stl ", to_npy},
    {"a MATLAB file", ".mat ", to_npy},
    {"a Matrix Market file", ".mtx ", to_npy},
    {"a Python pickle or a model", ".pkl .pickle .joblib .pt .pth .safetensors .onnx ", to_npy},
    {"an R, Stata or SPSS file", ".rds .rdata .rda .dta .sav ", to_csv},
    {"a Parquet file", ".parquet ", to_npy},
    {"an Arrow file", ".arrow .feather ", to_npy},
    {"an SQLite database", ".sqlite .sqlite3 ", to_csv},
    {"a spreadsheet", ".xlsx .xls .xlsm .xlsb .ods .numbers ", to_csv},
    {"structured text", ".json .jsonl .ndjson .xml .yaml .yml .toml .html ", "save its numbers as CSV or .npy"},
    {"a sound", ".wav .flac .mp3 .ogg .aiff .m4a ", to_npy},
    {"a video", ".mp4 .mov .avi .mkv .webm ", "save its frames as PNG"},
    {"a ZIP archive, as .npz and .xlsx files are", ".zip ",
     "name it .npz if NumPy saved it; otherwise unpack it, or save it as CSV"},
    {"a compressed file or an archive", ".gz .tgz .bz2 .xz .zst .lz4 .7z .tar ", unpack},
});

/// Each is long enough that raw numbers are unlikely to start with it by chance. A ? stands for any byte.
struct FormatSignature {
    std::string_view extension;
    std::string_view bytes;
    std::size_t offset = 0;
};

constexpr auto format_signatures = std::to_array<FormatSignature>({
    {".npy", "\x93NUMPY"},
    {".png", "\x89PNG\r\n"},
    {".jpg", "\xFF\xD8\xFF\xE0??JFIF"},
    {".jpg", "\xFF\xD8\xFF\xE1??Exif"},
    {".jpg", "\xFF\xD8\xFF\xEE??Adobe"},
    {".jpg", "\xFF\xD8\xFF\xDB\0"sv},
    {".tif", "II*\0"sv},
    {".tif", "MM\0*"sv},
    {".tif", "II+\0\x08\0"sv},
    {".tif", "MM\0+\0\x08"sv},
    {".bmp", "BM????\0\0\0\0??\0\0?\0\0\0"sv},
    {".gif", "GIF8?a"},
    {".webp", "RIFF????WEBP"},
    {".wav", "RIFF????WAVE"},
    {".avi", "RIFF????AVI "},
    {".flac", "fLaC"},
    {".heic", "ftyphei", 4},
    {".heic", "ftypmif1", 4},
    {".heic", "ftypavi", 4},
    {".mp4", "ftyp", 4},
    {".jp2", "\0\0\0\x0CjP  "sv},
    {".jp2", "\0\0\0\x0CJXL "sv},
    {".exr", "v/1\x01\x02"},
    {".pdf", "%PDF-"},
    {".h5", "\x89HDF\r\n"},
    {".h5", "\x89HDF\r\n", 512},
    {".h4", "\x0E\x03\x13\x01"},
    {".nc", "CDF\x01"},
    {".nc", "CDF\x02"},
    {".nc", "CDF\x05"},
    {".fits", "SIMPLE  ="},
    {".dcm", "DICM", 128},
    {".nii", "n+1\0"sv, 344},
    {".nrrd", "NRRD000"},
    {".mat", "MATLAB ?.? MAT"},
    {".mtx", "%%MatrixMarket"},
    {".pkl", "\x80\x04\x95????\0\0\0\0"sv},
    {".pkl", "\x80\x05\x95????\0\0\0\0"sv},
    {".parquet", "PAR1\x15"},
    {".arrow", "ARROW1"},
    {".sqlite", "SQLite format 3"},
    {".xls", "\xD0\xCF\x11\xE0"},
    {".zip", "PK\x03\x04"},
    {".gz", "\x1F\x8B\x08\0"sv},
    {".gz", "\x1F\x8B\x08\x08"},
    {".gz", "BZh?1AY&SY"},
    {".gz", "\xFD\x37zXZ"},
    {".gz", "\x28\xB5\x2F\xFD"},
    {".gz", "7z\xBC\xAF"},
    {".gz", "ustar", 257},
});

const KnownFormat* format_with_extension(std::string_view extension) {
    for (const ArrayFormat& format : array_formats()) {
        if (!format.has(ArrayFormat::text) && format.has_extension(extension)) return &format;
    }
    const auto* found =
        std::ranges::find_if(known_formats, [&](const KnownFormat& format) { return format.has_extension(extension); });
    return found != known_formats.end() ? found : nullptr;
}

/// "P5", then the width, the height and a third number, each after white space.
bool starts_as_netpbm(std::string_view start) {
    if (start.size() < 8 || start[0] != 'P' || "2356Ff"sv.find(start[1]) == std::string_view::npos || start[2] != '\n')
        return false;
    const std::string_view line = start.substr(3, start.find('\n', 3) - 3);
    return line.starts_with("# ") || (line.find(' ') != std::string_view::npos &&
                                      line.find_first_not_of("0123456789 ") == std::string_view::npos);
}

}  // namespace

bool KnownFormat::has_extension(std::string_view extension) const {
    for (std::string_view rest = extensions; !rest.empty(); rest.remove_prefix(rest.find(' ') + 1)) {
        if (rest.substr(0, rest.find(' ')) == extension) return true;
    }
    return false;
}

std::string lowercase_extension(const std::filesystem::path& path) {
    std::string extension = path.extension().string();
    for (char& letter : extension) letter = char(std::tolower(static_cast<unsigned char>(letter)));
    return extension;
}

const KnownFormat* known_format_of(const std::filesystem::path& path) {
    return format_with_extension(lowercase_extension(path));
}

const KnownFormat* known_format_in(std::string_view start) {
    const auto fits = [](char wanted, char found) { return wanted == '?' || wanted == found; };
    for (const auto& [extension, bytes, offset] : format_signatures) {
        if (offset < start.size() && std::ranges::equal(bytes, start.substr(offset, bytes.size()), fits)) {
            return format_with_extension(extension);
        }
    }
    return starts_as_netpbm(start) ? format_with_extension(".pgm") : nullptr;
}

bool looks_like_number_table(std::string_view start) {
    const auto is_text = [](unsigned char letter) { return std::isprint(letter) != 0 || std::isspace(letter) != 0; };
    start = without_byte_order_mark(start);
    if (start.size() < 8 || !std::ranges::all_of(start, is_text)) return false;
    start = start.substr(0, start.find_last_not_of("\r\n") + 1);
    const std::string_view last_line = start.substr(start.find_last_of("\r\n") + 1);
    return start.find_first_of(" \t\r\n,;") != std::string_view::npos &&
           start.find_first_of("0123456789") != std::string_view::npos &&
           last_line.find_first_not_of("0123456789+-.eEdD \t,;") == std::string_view::npos;
}

}  // namespace pdlb::io
