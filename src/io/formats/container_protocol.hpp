#pragma once

#include <string>
#include <variant>
#include <vector>

#include "io/formats/file_stamp.hpp"
#include "io/formats/slice.hpp"

// What passes between a process that needs an HDF5, .npz or TIFF file and `pdlb-files`, which has their libraries.
// Each request gets any number of pieces, and then one answer. Arrays cross on a socket of their own, packed and in C's
// order.

namespace pdlb::io {

enum class Container : std::uint8_t { hdf5, npz, tiff };

/// The descriptors that `pdlb-files` gets.
constexpr int container_channel_descriptor = 3;
constexpr int container_data_descriptor = 4;

/// An array as a file has it.
struct StoredArray {
    std::string dataset;
    /// With a width, its last extent holds the parts of a complex number or a pixel's channels.
    DataType type;
    Shape shape;  ///< In scalars.
    bool is_complex = false;
    int compression = 0;  ///< zlib's level. Of an array that is read, any but 0 means that it is compressed.

    std::size_t bytes() const { return count_elements(shape) * size_of(type.scalar); }
};

struct ContainerRequest {
    enum class Operation : std::uint8_t {
        describe,
        read,
        list_links,  ///< Of all frames, with no error for a file that is missing.
        check_save,  ///< That the file at `path` holds nothing but `saved`.
        write,       ///< A descriptor of an empty file comes with it, and the data of `saved` follows.
    };

    Operation operation = Operation::describe;
    Container container = Container::hdf5;
    std::string path;
    std::string dataset;
    std::optional<Slice> slice;
    ArrayHints hints;
    std::vector<StoredArray> saved;
};

/// That many bytes follow on the data socket.
struct ContainerPiece {
    std::size_t bytes = 0;
};

struct ContainerAnswer {
    std::string error;  ///< Worded to follow the file's name.
    StoredArray array;  ///< What the slice takes.
    std::size_t frames = 0;
    std::vector<StampedFile> linked;
};

using ContainerReply = std::variant<ContainerPiece, ContainerAnswer>;

void encode_message(const ContainerRequest& message, std::string& bytes);
void decode_message(std::string_view bytes, ContainerRequest& message);
void encode_message(const ContainerReply& message, std::string& bytes);
void decode_message(std::string_view bytes, ContainerReply& message);

/// Each is false if the other end has gone.
bool send_data(int socket, std::span<const std::byte> bytes);
bool receive_data(int socket, std::span<std::byte> out);

}  // namespace pdlb::io
