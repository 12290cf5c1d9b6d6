#include "io/containers/hdf5_dataset.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <filesystem>

namespace pdlb::io {
namespace {

namespace fs = std::filesystem;

constexpr int max_virtual_depth = 8;
/// Each holds a descriptor and its caches. Past this many, they are closed before the next frames are checked.
constexpr std::size_t max_open_sources = 128;
/// For chunks that span several frames, which a sweep would otherwise inflate once for each.
constexpr std::size_t max_chunk_cache_bytes = std::size_t{256} << 20U;

using Extents = std::array<hsize_t, H5S_MAX_RANK>;

struct FollowedLinks {
    std::vector<std::string> parents;
    std::string last_target;
};

herr_t note_link(const char* parent, const char*, const char* file, const char* object, unsigned*, hid_t, void* noted) {
    auto& links = *static_cast<FollowedLinks*>(noted);
    links.parents.emplace_back(parent);
    links.last_target = fmt::format("'{}' in {}", object, file);
    return 0;
}

/// Puts `block` for %b, as libhdf5 does in the names of a virtual dataset's sources.
std::string expand_source_name(std::string_view pattern, std::size_t block) {
    std::string name;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
        const bool is_code = pattern[at] == '%' && at + 1 < pattern.size();
        if (is_code) ++at;
        name += is_code && pattern[at] == 'b' ? std::to_string(block) : std::string(1, pattern[at]);
    }
    return name;
}

std::string filter_name(H5Z_filter_t filter, std::string_view stored) {
    static const std::map<H5Z_filter_t, std::string_view> registered{
        {307, "bzip2"}, {32001, "Blosc"}, {32004, "LZ4"},   {32008, "Bitshuffle"},
        {32013, "ZFP"}, {32015, "Zstd"},  {32026, "Blosc2"}};
    const auto known = registered.find(filter);
    const std::string_view name = known != registered.end() ? known->second : stored;
    return name.empty() ? std::to_string(filter) : fmt::format("{} ({})", filter, name);
}

/// Makes room for all the chunks that one frame lies in, with a tenth to spare.
void set_chunk_cache(hid_t access, const Shape& shape, const Extents& chunk, std::size_t unit) {
    double bytes = 1.1 * double(unit) * double(chunk[0]);
    for (std::size_t axis = 1; axis < shape.size(); ++axis)
        bytes *= std::ceil(double(shape[axis]) / double(chunk.at(axis))) * double(chunk.at(axis));
    constexpr std::size_t slots = 100003;  // A prime, and far more than the chunks.
    const std::size_t room = bytes < double(max_chunk_cache_bytes) ? std::size_t(bytes) : max_chunk_cache_bytes;
    checked(H5Pset_chunk_cache(access, slots, room, 0));
}

/// Whether the name, with its soft links followed, is that of an object other than a group.
bool leads_past_groups(hid_t file, const std::string& name) {
    if (H5Oexists_by_name(file, name.c_str(), H5P_DEFAULT) <= 0) return false;
    const hid_t group = H5Gopen2(file, name.c_str(), H5P_DEFAULT);
    return group < 0 || H5Gclose(group) < 0;
}

void add_file(const std::string& path, Hdf5Dataset::Files& files) {
    files.emplace(fs::absolute(path), FileStamp::of(path));
}

}  // namespace

Hdf5Dataset::Hdf5Dataset(Hdf5Id file, std::string name, int depth)
    : file_(std::move(file)), name_(std::move(name)), depth_(depth) {
    if (depth_ > max_virtual_depth) throw InputError("has virtual datasets that are sources of each other");
    open();
}

void Hdf5Dataset::open() {
    for (Mapping& mapping : mappings_) mapping.sources.clear();
    mappings_.clear();
    open_sources_ = 0;
    id_ = {};

    FollowedLinks links;
    const Hdf5Id access(H5Pcreate(H5P_DATASET_ACCESS));
    checked(H5Pset_elink_cb(access, note_link, &links));
    // One that can grow ends where its shortest source does, and not with fill values.
    checked(H5Pset_virtual_view(access, H5D_VDS_FIRST_MISSING));
    const hid_t opened = H5Dopen2(file_, name_.c_str(), access);
    if (opened < 0) {
        const std::string reason = hdf5_error();
        if (!links.last_target.empty()) {
            throw InputError(fmt::format("links '{}' to {}, which cannot be opened: put that file beside it", name_,
                                         links.last_target));
        }
        const std::vector<std::string> known = hdf5_datasets_in(file_);
        const bool is_known = std::ranges::count(known, (fs::path("/") / name_).string()) > 0;
        if (!is_known && !leads_past_groups(file_, name_)) refuse_dataset(name_, known);
        throw InputError(fmt::format("has a dataset '{}' that cannot be read {}", name_, explain_hdf5_error(reason)));
    }
    id_ = Hdf5Id(opened);
    path_ = hdf5_text([&](char* text, std::size_t size) { return H5Fget_name(id_, text, size); });
    if (!links.parents.empty()) links.parents.push_back(path_);
    for (std::size_t index = 1; index < links.parents.size(); ++index) add_file(links.parents[index], linked_);

    const Hdf5Id space(H5Dget_space(id_));
    if (H5Sget_simple_extent_type(space) == H5S_NULL) throw InputError(fmt::format("has no data in '{}'", name_));
    Extents extents{};
    const int rank = checked(H5Sget_simple_extent_dims(space, extents.data(), nullptr));
    shape_.assign(extents.begin(), extents.begin() + rank);
    creation_ = Hdf5Id(H5Dget_create_plist(id_));
    is_compressed_ = checked(H5Pget_nfilters(creation_)) > 0;
    const H5D_layout_t layout = checked(H5Pget_layout(creation_));
    if (layout == H5D_CHUNKED && checked(H5Pget_chunk(creation_, H5S_MAX_RANK, extents.data())) > 0)
        chunk_frames_ = std::max<std::size_t>(extents[0], 1);
    // libhdf5 takes a source for missing if it is open with this prefix, so no dataset that may be one can have it.
    const bool is_external = checked(H5Pget_external_count(creation_)) > 0;
    if (is_external && depth_ > 0) throw InputError("keeps its data in raw files, which is not supported for a source");
    if (is_external) checked(H5Pset_efile_prefix(access, "${ORIGIN}"));
    if (chunk_frames_ > 1) set_chunk_cache(access, shape_, extents, H5Tget_size(Hdf5Id(H5Dget_type(id_))));
    if (depth_ == 0 && (is_external || chunk_frames_ > 1)) {
        id_ = {};
        id_ = Hdf5Id(H5Dopen2(file_, name_.c_str(), access));
    }

    std::size_t count = 0;
    if (layout == H5D_VIRTUAL) checked(H5Pget_virtual_count(creation_, &count));
    for (std::size_t index = 0; index < count; ++index) {
        const Hdf5Id part(H5Pget_virtual_vspace(creation_, index));
        if (H5Sget_select_type(part) == H5S_SEL_NONE) continue;
        Extents start{};
        Extents end{};
        if (H5Sget_select_bounds(part, start.data(), end.data()) < 0) end[0] = H5S_UNLIMITED;
        mappings_.push_back({index, start[0], end[0]});
    }
}

void Hdf5Dataset::check(std::size_t first, std::size_t count, Files& files) {
    if (open_sources_ > max_open_sources) open();
    files.insert(linked_.begin(), linked_.end());
    for (const auto& [path, stamp] : linked_) {
        try {
            refuse_if_being_written(path);
        } catch (const InputError& error) {
            throw InputError(fmt::format("links '{}' to {}, which {}", name_, path, error.what()));
        }
    }
    check_storage(files);
    for (Mapping& mapping : mappings_) {
        if (mapping.first < first + count && mapping.last >= first) check_mapping(mapping, files);
    }
}

void Hdf5Dataset::list_files(Files& files) {
    const auto attempt = [](const auto& action) {
        try {
            action();
        } catch (const Error&) {
            // The jobs that need those frames report it.
        }
    };
    attempt([&] { check(0, 0, files); });
    for (Mapping& mapping : mappings_) {
        attempt([&] { check_mapping(mapping, files); });
        mapping.sources.clear();
        mapping.is_open = false;
    }
}

void Hdf5Dataset::check_storage(Files& files) const {
    for (int index = 0; index < checked(H5Pget_nfilters(creation_)); ++index) {
        std::array<char, 64> stored{};
        std::size_t values = 0;
        const H5Z_filter_t filter = checked(H5Pget_filter2(creation_, unsigned(index), nullptr, &values, nullptr,
                                                           stored.size() - 1, stored.data(), nullptr));
        if (H5Zfilter_avail(filter) > 0) continue;
        throw InputError(fmt::format(
            "needs the HDF5 filter {} for '{}', which is not installed: install its plugin, or set HDF5_PLUGIN_PATH to "
            "the folder that has it, or save the data again with gzip",
            filter_name(filter, stored.data()), name_));
    }

    const std::size_t unit = H5Tget_size(Hdf5Id(H5Dget_type(id_)));
    std::size_t claimed = 0;
    if (__builtin_mul_overflow(count_elements(shape_), unit, &claimed)) claimed = SIZE_MAX;
    const int external = checked(H5Pget_external_count(creation_));
    for (int index = 0; index < external && claimed > 0; ++index) {
        std::array<char, PATH_MAX> name{};
        off_t offset = 0;
        hsize_t size = 0;
        checked(H5Pget_external(creation_, unsigned(index), name.size() - 1, name.data(), &offset, &size));
        const fs::path path = fs::path(path_).parent_path() / name.data();
        const std::size_t needed = std::min<std::size_t>(size, claimed);
        claimed -= needed;
        if (fs::is_regular_file(path)) add_file(path, files);
        if (fs::is_regular_file(path) && fs::file_size(path) >= needed &&
            fs::file_size(path) - needed >= std::size_t(offset))
            continue;
        throw InputError(fmt::format("keeps '{}' in {}, which is missing or cut short", name_, path.string()));
    }

    const H5D_layout_t layout = H5Pget_layout(creation_);
    if (external > 0 || (layout != H5D_CONTIGUOUS && layout != H5D_COMPACT)) return;
    // With no storage it was never written, and has its fill value.
    const hsize_t stored = H5Dget_storage_size(id_);
    if (stored == 0 || (stored >= claimed && claimed <= fs::file_size(path_))) return;
    throw InputError(fmt::format("is damaged: '{}' claims the shape {}, which is more than the file holds", name_,
                                 format_shape(shape_)));
}

void Hdf5Dataset::check_mapping(Mapping& mapping, Files& files) {
    try {
        if (!mapping.is_open) open_sources(mapping);
        for (Hdf5Dataset& source : mapping.sources) {
            source.check(0, SIZE_MAX, mapping.files);
            is_compressed_ = is_compressed_ || source.is_compressed();
        }
    } catch (const Error& error) {
        files.insert(mapping.files.begin(), mapping.files.end());
        if (depth_ > 0) throw;
        const std::string source = hdf5_text([&](char* text, std::size_t size) {
            return H5Pget_virtual_filename(creation_, mapping.index, text, size);
        });
        throw InputError(fmt::format("has the virtual dataset '{}', whose source {} {}", name_,
                                     source == "." ? "in the same file" : source, error.what()));
    }
    files.insert(mapping.files.begin(), mapping.files.end());
}

void Hdf5Dataset::open_sources(Mapping& mapping) {
    const std::string file = hdf5_text(
        [&](char* text, std::size_t size) { return H5Pget_virtual_filename(creation_, mapping.index, text, size); });
    const std::string dataset = hdf5_text(
        [&](char* text, std::size_t size) { return H5Pget_virtual_dsetname(creation_, mapping.index, text, size); });
    const bool has_pattern = expand_source_name(file + dataset, 0) != expand_source_name(file + dataset, 1);
    mapping.sources.clear();
    for (std::size_t block = 0; block == 0 || has_pattern; ++block) {
        const std::string name = expand_source_name(file, block);
        const std::string path = name == "." ? path_ : find_source_file(name);
        if (path.empty() && block > 0) break;
        if (path.empty())
            throw InputError(depth_ == 0 ? "is missing: put it beside that file" : "lacks its source " + name);
        if (name != ".") add_file(path, mapping.files);
        Hdf5Id opened = open_hdf5_file(path);
        const std::string inner = expand_source_name(dataset, block);
        if (block > 0 && H5Oexists_by_name(opened, inner.c_str(), H5P_DEFAULT) <= 0) break;
        const Hdf5Dataset& source = mapping.sources.emplace_back(std::move(opened), inner, depth_ + 1);
        ++open_sources_;
        if (!has_pattern) check_source_extent(mapping, source);
    }
    mapping.is_open = true;
    const File spare(path_, O_RDONLY);  // The library needs a descriptor to open them again.
}

void Hdf5Dataset::check_source_extent(const Mapping& mapping, const Hdf5Dataset& source) const {
    const Hdf5Id taken(H5Pget_virtual_srcspace(creation_, mapping.index));
    bool is_enough = true;
    Extents start{};
    Extents end{};
    if (H5Sget_select_type(taken) == H5S_SEL_ALL) {
        const hssize_t needed = H5Sget_select_npoints(Hdf5Id(H5Pget_virtual_vspace(creation_, mapping.index)));
        is_enough = std::cmp_greater_equal(count_elements(source.shape()), needed);
    } else if (H5Sget_select_bounds(taken, start.data(), end.data()) >= 0) {
        is_enough = std::cmp_equal(H5Sget_simple_extent_ndims(taken), source.shape().size());
        for (std::size_t axis = 0; axis < source.shape().size(); ++axis)
            is_enough = is_enough && (end.at(axis) == H5S_UNLIMITED || end.at(axis) < source.shape()[axis]);
    }
    if (is_enough) return;
    throw InputError(fmt::format("has only the shape {} in '{}', which is less than is taken from it",
                                 format_shape(source.shape()), source.name()));
}

/// In the order in which libhdf5 looks. Empty if there is none.
std::string Hdf5Dataset::find_source_file(const std::string& name) const {
    const fs::path given(name);
    const fs::path relative = given.is_absolute() ? given.filename() : given;
    const fs::path beside = fs::path(path_).parent_path() / relative;
    for (const fs::path& path :
         {given.is_absolute() ? given : beside, beside, relative, fs::canonical(path_).parent_path() / relative}) {
        std::error_code ignored;
        if (fs::is_regular_file(path, ignored)) return path;
    }
    return "";
}

std::vector<std::string> hdf5_datasets_in(hid_t file) {
    std::multimap<hssize_t, std::string, std::greater<>> by_size;
    for (const auto& [name, type] : hdf5_links_in(file)) {
        if (type == H5L_TYPE_SOFT) continue;
        const hid_t opened = H5Oopen(file, name.c_str(), H5P_DEFAULT);
        if (opened < 0) {  // Whoever asks for it learns why.
            by_size.emplace(0, "/" + name);
            continue;
        }
        const Hdf5Id object(opened);
        if (H5Iget_type(object) != H5I_DATASET || H5Tget_class(Hdf5Id(H5Dget_type(object))) == H5T_STRING) continue;
        by_size.emplace(H5Sget_simple_extent_npoints(Hdf5Id(H5Dget_space(object))), "/" + name);
    }
    std::vector<std::string> names;
    names.reserve(by_size.size());
    for (const auto& dataset : by_size) names.push_back(dataset.second);
    return names;
}

}  // namespace pdlb::io
