#include "frontend/api/boundary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "frontend/api/struct_types.hpp"

namespace pdlb::api {
namespace {

thread_local std::string last_message;

/// In the order of PDLB_CHAR and those that follow it.
constexpr std::array public_scalars{Scalar::i8,  Scalar::u8,  Scalar::i16, Scalar::u16, Scalar::i32, Scalar::u32,
                                    Scalar::i64, Scalar::u64, Scalar::f16, Scalar::f32, Scalar::f64};

constexpr std::size_t max_options_bytes = 4096;

}  // namespace

int report_error(int code, const char* message) noexcept {
    try {
        last_message = message;
    } catch (const std::bad_alloc&) {
        last_message = "out of memory";  // Short enough to need none.
    }
    return code;
}

int report_exception() noexcept {
    try {
        throw;
    } catch (const InputError& error) {
        return report_error(PDLB_ERROR_INPUT, error.what());
    } catch (const std::bad_alloc&) {
        return report_error(PDLB_ERROR_MEMORY, "out of memory");
    } catch (const std::exception& error) {
        return report_error(PDLB_ERROR_OTHER, error.what());
    } catch (...) {
        return report_error(PDLB_ERROR_OTHER, "a callback threw something that is not a std::exception");
    }
}

char* copy_for_caller(std::string_view bytes) {
    auto* const copy = static_cast<char*>(std::calloc(bytes.size() + 1, 1));
    if (copy == nullptr) throw std::bad_alloc();
    std::ranges::copy(bytes, copy);
    return copy;
}

std::shared_ptr<void> adopt_object(pdlb_release_fn* release, void* object) {
    return release != nullptr ? std::shared_ptr<void>(object, release) : nullptr;
}

void copy_options(const void* given, std::span<std::byte> known) {
    const std::size_t size = *static_cast<const std::size_t*>(given);
    if (size == 0 || size % sizeof size != 0 || size > max_options_bytes)
        throw InputError(fmt::format("the options' struct_size is {}: set it to their sizeof", size));
    const std::span bytes(static_cast<const std::byte*>(given), size);
    const std::size_t common = std::min(size, known.size());
    if (std::ranges::any_of(bytes.subspan(common), [](std::byte byte) { return byte != std::byte{0}; }))
        throw InputError("an option is set that pdlb " PDLB_VERSION " does not have: install a later release");
    std::memcpy(known.data(), given, common);
}

std::vector<std::string> read_list(const char* const* list) {
    std::vector<std::string> items;
    for (; list != nullptr && *list != nullptr; ++list) items.emplace_back(*list);
    return items;
}

std::vector<std::pair<std::string, std::string>> read_assignments(const char* const* list, const char* implied) {
    std::vector<std::pair<std::string, std::string>> assignments;
    for (const std::string& item : read_list(list)) {
        const std::size_t equals = item.find('=');
        if (equals == item.npos && implied == nullptr) throw InputError(fmt::format("'{}' is not NAME=VALUE", item));
        assignments.emplace_back(item.substr(0, equals), equals == item.npos ? implied : item.substr(equals + 1));
    }
    return assignments;
}

std::optional<DataType> data_type_of(pdlb_type type) {
    if (type == PDLB_BYTES || layout_of(type) != nullptr) return std::nullopt;
    if (type < PDLB_CHAR || type > PDLB_DOUBLE)
        throw InputError(fmt::format("{} is not a type: give one such as PDLB_FLOAT", type));
    return DataType{public_scalars.at(type - PDLB_CHAR)};
}

pdlb_type public_type_of(Scalar scalar) {
    return PDLB_CHAR + pdlb_type(std::ranges::find(public_scalars, scalar) - public_scalars.begin());
}

std::size_t count_bytes(std::size_t count, std::size_t element_size) {
    if (element_size != 0 && count > PTRDIFF_MAX / 4 / element_size)
        throw InputError(fmt::format("no memory can hold {} elements", count));
    return count * element_size;
}

std::size_t bytes_of(pdlb_type type, std::size_t count) {
    if (const StructLayout* layout = layout_of(type)) return count_bytes(count, layout->size);
    const std::optional<DataType> known = data_type_of(type);
    return count_bytes(count, known ? known->size() : 1);
}

}  // namespace pdlb::api

const char* pdlb_version() {
    return PDLB_VERSION;
}

const char* pdlb_last_error() {
    return pdlb::api::last_message.c_str();
}

int pdlb_fail(const char* message) {
    return pdlb::api::report_error(PDLB_ERROR_OTHER, message != nullptr ? message : "");
}
