#include "io/formats/container_file.hpp"

#include "io/formats/container_process.hpp"
#include "io/formats/file_source.hpp"

namespace pdlb::io {
namespace {

using Operation = ContainerRequest::Operation;

/// Roughly one core's seconds, with the copy from the other process.
double container_decoding_s(const StoredArray& array) {
    return 100e-6 + double(array.bytes()) * (array.compression != 0 ? 6e-9 : 0.7e-9);
}

std::vector<StoredArray> as_stored(std::span<const SavedArray> arrays) {
    std::vector<StoredArray> stored;
    for (const auto& [layout, memory, encoding] : arrays)
        stored.push_back(
            {encoding.dataset, layout.type, layout.scalar_shape(), encoding.is_complex, encoding.compression});
    return stored;
}

}  // namespace

ArrayFile open_container(Container container, const StampedFile& file, const ArrayHints& hints, const ArrayPart& part) {
    ContainerRequest request{Operation::describe, container,  std::filesystem::absolute(file.path),
                             part.dataset,        part.slice, hints};
    ContainerAnswer found;
    try {
        found = about_file(file.path, [&] { return ask_container_process(request); });
    } catch (const InputError&) {
        refuse_if_misnamed(file);
        throw;
    }
    const StoredArray& array = found.array;
    ArrayHints wanted = hints;
    if (!wanted.type) wanted.type = array.type;
    const std::string what =
        array.dataset.empty() ? file.path : fmt::format("dataset '{}' of {}", array.dataset, file.path);
    const ArrayLayout layout = fit_layout(array.type.scalar, array.shape, wanted, what);

    request.operation = Operation::read;
    const auto load = [request, layout, path = file.path, bytes = array.bytes()](std::size_t,
                                                                                 std::span<std::byte> out) {
        about_file(path, [&] { ask_container_process(request, {out.first(bytes)}); });
        pad_vectors(layout, out);
    };
    std::vector<StampedFile> files = found.linked;
    files.push_back(file);
    return {.layout = layout,
            .source = file_source(std::move(files), {load, false, container_decoding_s(array)}),
            .stamp = file.stamp,
            .is_complex = array.is_complex,
            .frames = found.frames,
            .linked = std::move(found.linked)};
}

void write_container(Container container, File& file, std::span<const SavedArray> arrays) {
    ask_container_process({.operation = Operation::write, .container = container, .saved = as_stored(arrays)},
                          {.saved = arrays, .draft = &file});
}

void check_container_save(Container container, const std::filesystem::path& path, std::span<const SavedArray> arrays) {
    if (container == Container::tiff) {
        if (arrays[0].layout.size() == 0) throw InputError("would be empty, which a TIFF cannot be: save it as .npy");
        return;
    }
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) return;
    ask_container_process({.operation = Operation::check_save,
                           .container = container,
                           .path = std::filesystem::absolute(path),
                           .saved = as_stored(arrays)});
}

std::vector<StampedFile> files_linked_from(const std::filesystem::path& path, const std::string& dataset) {
    try {
        FileStamp::of(path);  // A pipe would block, and a missing file needs no process.
        return ask_container_process({Operation::list_links, Container::hdf5, std::filesystem::absolute(path), dataset})
            .linked;
    } catch (const Error&) {
        return {};  // Opening it reports that.
    }
}

}  // namespace pdlb::io
