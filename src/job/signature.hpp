#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "job/data_type.hpp"

namespace pdlb::core {

/// A number, a vector or an array of those within a struct. Nested structs are flattened into their fields.
struct Field {
    std::string name;  ///< "mass", or "bodies[2].mass" where structs nest.
    std::size_t offset = 0;
    DataType type;
    std::size_t count = 1;  ///< Elements, if it is an array.

    bool operator==(const Field&) const = default;
};

struct Parameter {
    enum class Kind { value, global, constant, local, image, sampler };

    std::string name;
    Kind kind = Kind::value;
    std::string type_name;         ///< Of the value or the pointee, for messages.
    std::optional<DataType> type;  ///< Of the value or the pointee, typedefs resolved. None for structs and void.
    std::size_t size = 0;          ///< Bytes of the value or the pointee; 0 where unknown.
    bool may_write = true;         ///< False only if the kernel surely never writes through this pointer.
    /// Of a struct, in order of offset. Empty if it is none, holds a union or a pointer, or has over 4,096 fields.
    std::vector<Field> fields;

    bool is_image_or_sampler() const { return kind == Kind::image || kind == Kind::sampler; }
};

/// What must be known of a kernel to launch it safely.
struct KernelSignature {
    std::string name;
    std::vector<Parameter> parameters;
    std::size_t alignment = 128;    ///< The most that any of its accesses to global or constant memory assumes.
    std::size_t private_bytes = 0;  ///< Of each work-item's arrays, which live on a CPU thread's stack.
    bool uses_double = false;
};

}  // namespace pdlb::core
