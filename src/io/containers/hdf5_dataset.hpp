#pragma once

#include <list>
#include <map>

#include "io/containers/hdf5_library.hpp"

namespace pdlb::io {

/// An open dataset, and the files that its data lies in. libhdf5 gives fill values for a virtual dataset's sources that
/// it cannot open, and zeros for what an external file lacks, so those are all checked here first.
class Hdf5Dataset {
public:
    /// By path.
    using Files = std::map<std::string, FileStamp>;

    /// `depth` counts the virtual datasets that led to it.
    Hdf5Dataset(Hdf5Id file, std::string name, int depth = 0);

    hid_t id() const { return id_; }
    const std::string& name() const { return name_; }
    const Shape& shape() const { return shape_; }
    /// How many frames a chunk spans.
    std::size_t chunk_frames() const { return chunk_frames_; }
    /// It, or a source that has been checked.
    bool is_compressed() const { return is_compressed_; }

    /// Throws InputError unless these frames can be read. Adds the other files that they need, also if it throws.
    void check(std::size_t first, std::size_t count, Files& files);
    /// Adds the other files that any frame needs, as far as they can be found.
    void list_files(Files& files);

private:
    /// A part of a virtual dataset.
    struct Mapping {
        std::size_t index = 0;
        std::size_t first = 0;  ///< Of the frames that it reaches.
        std::size_t last = 0;
        bool is_open = false;
        Files files;
        std::list<Hdf5Dataset> sources;  ///< Several, if their names have a pattern.
    };

    void open();
    void check_storage(Files& files) const;
    void check_mapping(Mapping& mapping, Files& files);
    void open_sources(Mapping& mapping);
    void check_source_extent(const Mapping& mapping, const Hdf5Dataset& source) const;
    std::string find_source_file(const std::string& name) const;

    Hdf5Id file_;
    std::string name_;
    int depth_;
    Hdf5Id id_;
    Hdf5Id creation_;
    std::string path_;  // Of the file that it is in, after any links.
    Files linked_;
    Shape shape_;
    std::size_t chunk_frames_ = 1;
    bool is_compressed_ = false;
    std::vector<Mapping> mappings_;
    std::size_t open_sources_ = 0;
};

/// Those of the file's datasets that may hold numbers, the largest first.
std::vector<std::string> hdf5_datasets_in(hid_t file);

}  // namespace pdlb::io
