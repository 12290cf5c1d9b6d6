#include "job/struct_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "pdlb/error.hpp"

namespace pdlb::inline job {
namespace {

using Member = StructLayout::Member;

constexpr std::size_t most_fields_shown = 32;

std::string field_text(const std::string& type, const std::string& name, std::size_t count, std::size_t offset) {
    return fmt::format("{} {}{} at {}", type, name, count == 1 ? "" : fmt::format("[{}]", count), offset);
}

std::string field_text(const Field& field) {
    return field_text(field.type.name(), field.name, field.count, field.offset);
}

std::string field_text(const Member& member) {
    return field_text(member.scalar ? DataType{*member.scalar}.name() : "bytes", member.name, member.count,
                      member.offset);
}

/// "8 bytes {char tag at 0, float mass at 4}".
std::string layout_text(std::size_t size, const auto& fields) {
    std::string list;
    for (std::size_t index = 0; index < std::min(fields.size(), most_fields_shown); ++index)
        list += (index == 0 ? "" : ", ") + field_text(fields[index]);
    if (fields.size() > most_fields_shown) list += ", ...";
    return list.empty() ? fmt::format("{} bytes", size) : fmt::format("{} bytes {{{}}}", size, list);
}

std::string kernels_layout(const Parameter& parameter) {
    return fmt::format("the kernel's {} has {}", parameter.type_name, layout_text(parameter.size, parameter.fields));
}

bool is_padding(std::string_view name) {
    name.remove_prefix(name.rfind('.') + 1);
    name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
    return name.starts_with("pad") || name.starts_with("reserved") || name.starts_with("unused");
}

/// Bytes, characters and booleans stand for each other.
bool holds_scalar(const Member& member, Scalar scalar) {
    return !member.scalar || *member.scalar == scalar || (size_of(*member.scalar) == 1 && size_of(scalar) == 1);
}

/// Whether the caller's struct has `count` such numbers from `offset` on.
bool has_numbers(const StructLayout& given, std::size_t offset, Scalar scalar, std::size_t count) {
    const std::size_t end = offset + count * size_of(scalar);
    auto member = std::ranges::partition_point(given.members, [&](const Member& one) { return one.end() <= offset; });
    for (; offset < end; offset = member++->end()) {
        if (member == given.members.end() || member->offset > offset || !holds_scalar(*member, scalar)) return false;
        if (member->scalar && (offset - member->offset) % size_of(scalar) != 0) return false;
    }
    return true;
}

bool has_field(const StructLayout& given, const Field& field) {
    const DataType type = field.type;
    if (type.width != 3) return has_numbers(given, field.offset, type.scalar, field.count * type.width);
    for (std::size_t index = 0; index < field.count; ++index) {
        if (!has_numbers(given, field.offset + index * type.size(), type.scalar, 3)) return false;
    }
    return true;
}

/// Names may differ, but a name that both sides use must be at one place.
bool is_misplaced(const StructLayout& given, const Field& field) {
    const auto here = std::ranges::lower_bound(given.members, field.offset, {}, &Member::offset);
    if (here != given.members.end() && here->offset == field.offset && here->name == field.name) return false;
    return std::ranges::count(given.members, field.name, &Member::name) > 0;
}

/// A name such as `padding` may also be that of real data: of a field that the program uses and the caller names too.
bool may_hold_anything(const StructLayout& given, const Field& field) {
    return field.is_opaque || (is_padding(field.name) &&
                               (!field.is_used || std::ranges::count(given.members, field.name, &Member::name) == 0));
}

bool fits_struct(const StructLayout& given, const Parameter& parameter) {
    if (given.size != parameter.size) return false;
    return given.members.empty() || std::ranges::all_of(parameter.fields, [&](const Field& field) {
               return may_hold_anything(given, field) || (has_field(given, field) && !is_misplaced(given, field));
           });
}

/// Structs may be read as their bytes, or as numbers or vectors of their only type.
bool fits_numbers(const StructLayout& given, const DataType& type, bool is_value) {
    if (is_value && given.size != type.size()) return false;
    if (size_of(type.scalar) == 1 && type.width != 3) return true;
    if (given.size % type.size() != 0 && (type.width == 3 || type.size() % given.size != 0)) return false;
    return std::ranges::all_of(given.members, [&](const Member& member) {
        return is_padding(member.name) ||
               (holds_scalar(member, type.scalar) && (!member.scalar || member.offset % size_of(type.scalar) == 0));
    });
}

}  // namespace

void check_layout(const StructLayout& given, const Parameter& parameter) {
    if (parameter.size == 0) return;
    const bool is_value = parameter.kind == Parameter::Kind::value;
    if (parameter.type ? fits_numbers(given, *parameter.type, is_value) : fits_struct(given, parameter)) return;
    throw InputError(
        fmt::format("{}, but the struct that is given has {}: give it the same fields, in the same order and with the "
                    "same padding (in NumPy, align=True). A vector is aligned to its size, and one of three takes the "
                    "room of four",
                    kernels_layout(parameter), layout_text(given.size, given.members)));
}

void check_numbers_as_struct(Scalar given, const Parameter& parameter) {
    if (given == Scalar::i8 || given == Scalar::u8) return;
    if (parameter.fields.empty()) {
        throw InputError(
            fmt::format("the fields of {} are not known, since pdlb-features gives none for this program, "
                        "and the buffer holds {}: give records or bytes",
                        parameter.type_name, DataType{given}.name()));
    }
    const auto is_like_given = [&](const Field& field) {
        return size_of(field.type.scalar) == size_of(given) && is_floating(field.type.scalar) == is_floating(given);
    };
    const auto fits = [&](const Field& field) {
        return is_like_given(field) || field.is_opaque || (is_padding(field.name) && !field.is_used);
    };
    if (std::ranges::any_of(parameter.fields, is_like_given) && std::ranges::all_of(parameter.fields, fits)) return;
    throw InputError(
        fmt::format("{}, but the buffer holds {}: give it the type of all the fields, or give records or bytes",
                    kernels_layout(parameter), DataType{given}.name()));
}

void check_bytes_as_struct(std::size_t size, const Parameter& parameter) {
    if (parameter.size == 0) return;
    if (parameter.kind == Parameter::Kind::value ? size == parameter.size
                                                 : parameter.type || size % parameter.size == 0) {
        return;
    }
    throw InputError(
        fmt::format("{}, but {} bytes are given: check the fields and their padding", kernels_layout(parameter), size));
}

}  // namespace pdlb::inline job
