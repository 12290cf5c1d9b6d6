#include "frontend/api/struct_types.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "frontend/api/boundary.hpp"

namespace pdlb::api {
namespace {

/// Leaves room for more scalar types.
constexpr pdlb_type first_struct_type = 256;

struct StructTypes {
    std::mutex mutex;
    std::map<StructLayout, pdlb_type> numbers;
    std::vector<const StructLayout*> layouts;
};

StructTypes& struct_types() {
    static StructTypes* const types = [] {
        // A forked child may still describe jobs, so it must not find the lock held.
        const auto unlock = [] { struct_types().mutex.unlock(); };
        pthread_atfork([] { struct_types().mutex.lock(); }, unlock, unlock);
        return new StructTypes;
    }();
    return *types;
}

StructLayout::Member member_of(const pdlb_field& field, std::size_t struct_size) {
    StructLayout::Member member{need(field.name, "a field's name"), field.offset, std::nullopt, field.count};
    if (layout_of(field.type) != nullptr)
        throw InputError(fmt::format("field '{}' is a struct: list its own fields in its place", member.name));
    if (const std::optional<DataType> type = data_type_of(field.type)) member.scalar = type->scalar;
    if (field.count == 0 || field.offset > struct_size ||
        bytes_of(field.type, field.count) > struct_size - field.offset)
        throw InputError(
            fmt::format("field '{}' is empty, or ends beyond the struct's {} bytes", member.name, struct_size));
    return member;
}

}  // namespace

const StructLayout* layout_of(pdlb_type type) {
    if (type < first_struct_type) return nullptr;
    StructTypes& types = struct_types();
    const std::lock_guard lock(types.mutex);
    return type - first_struct_type < std::ssize(types.layouts) ? types.layouts[type - first_struct_type] : nullptr;
}

}  // namespace pdlb::api

using namespace pdlb;
using namespace pdlb::api;

int pdlb_struct_type(size_t size, const pdlb_field* fields, size_t count, pdlb_type* type) {
    return guarded([&] {
        *need(type, "type") = PDLB_BYTES;
        if (size == 0) throw pdlb::InputError("a struct cannot have 0 bytes");
        StructLayout layout{size};
        for (const pdlb_field& field : need_array(fields, count, "fields"))
            layout.members.push_back(member_of(field, size));
        std::ranges::sort(layout.members, {}, &StructLayout::Member::offset);
        const auto overlap = [](const auto& one, const auto& next) { return one.end() > next.offset; };
        if (std::ranges::adjacent_find(layout.members, overlap) != layout.members.end())
            layout.members.clear();  // Of a union, only the size can be checked.

        StructTypes& types = struct_types();
        const std::lock_guard lock(types.mutex);
        const auto [entry, is_new] =
            types.numbers.try_emplace(std::move(layout), first_struct_type + pdlb_type(types.layouts.size()));
        if (is_new) types.layouts.push_back(&entry->first);
        *type = entry->second;
    });
}
