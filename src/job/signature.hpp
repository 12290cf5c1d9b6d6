#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "job/data_type.hpp"

namespace pdlb::inline job {

/// A number, a vector or an array of those within a struct. Nested structs are flattened into their fields.
struct Field {
    std::string name;  ///< "mass", or "bodies[2].mass" where structs nest.
    std::size_t offset = 0;
    DataType type;
    std::size_t count = 1;   ///< Elements, if it is an array.
    bool is_used = true;     ///< The program names it somewhere.
    bool is_opaque = false;  ///< It is a pointer or lies in a union, so the caller may have anything in its place.

    bool operator==(const Field&) const = default;
};

/// A number that is known at a launch: a constant, an integer argument, or the global size in a dimension.
struct LaunchValue {
    enum class Kind { constant, argument, global_size };

    Kind kind = Kind::constant;
    std::size_t number = 0;  ///< The constant, the argument's position, or the dimension.

    bool operator==(const LaunchValue&) const = default;
};

/// A proof that a kernel never reads through a pointer, and that each work-item whose ids are below the `bounds` stores
/// element `x + y * row` through it, where x and y are its global ids in the first two dimensions.
struct DenseStore {
    LaunchValue row;                                          ///< Zero if the index is just x.
    std::vector<std::pair<std::size_t, LaunchValue>> bounds;  ///< Each with its dimension.
};

struct Parameter {
    enum class Kind { value, global, constant, local, image, sampler };

    std::string name;
    Kind kind = Kind::value;
    std::string type_name;         ///< Of the value or the pointee, for messages.
    std::optional<DataType> type;  ///< Of the value or the pointee, typedefs resolved. None for structs and void.
    std::size_t size = 0;          ///< Bytes of the value or the pointee; 0 where unknown.
    bool may_write = true;         ///< False only if the kernel surely never writes through this pointer.
    /// Of a struct, a union or a bool, in the order of declaration. Empty if it is none, or has over 4,096 fields.
    std::vector<Field> fields;
    std::string declaration;  ///< As of a variable of its type and name.
    std::optional<DenseStore> dense_store;
    /// Of an image: those of float, int and uint as which the kernel may take its pixels. Empty if none is known.
    std::vector<Scalar> channel_types;

    bool is_pointer() const { return kind == Kind::global || kind == Kind::constant || kind == Kind::local; }
    bool is_image_or_sampler() const { return kind == Kind::image || kind == Kind::sampler; }
};

/// Where a kernel is defined in its program's text, in bytes from the start.
struct KernelPlace {
    std::size_t name = 0;
    std::size_t after_parameters = 0;  ///< Just past the parenthesis that closes them.
    std::size_t in_body = 0;           ///< Just past the brace that opens it.
};

/// What must be known of a kernel to launch it safely. The defaults assume the worst.
struct KernelSignature {
    std::string name;
    std::vector<Parameter> parameters;
    std::size_t alignment = 128;    ///< The most that any of its accesses to global or constant memory assumes.
    std::size_t private_bytes = 0;  ///< Of each work-item's arrays, which live on a CPU thread's stack.
    bool uses_double = false;
    bool sees_group = true;                       ///< Its results may depend on the size of its work-groups.
    std::array<std::size_t, 3> required_local{};  ///< Zeros if it requires none.
    /// Those that it calls, such as get_group_id. None unless they are its only way to observe its launch, and macros
    /// can replace them.
    std::optional<std::vector<std::string>> work_item_functions;
    bool is_callable = false;          ///< It means the same when another kernel calls it as a function.
    std::optional<KernelPlace> place;  ///< None if a macro writes its head, or other code refers to it.
    bool may_be_misaligned = true;     ///< A cast may give an access an address that its type does not allow.
};

}  // namespace pdlb::inline job
