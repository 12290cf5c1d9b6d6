#pragma once

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "pdlb/error.hpp"

/// Lists a struct's members, each as `it.member`, once for both directions. A struct with no such list must be
/// trivially copyable, and goes as it lies in memory, pointers too.
#define PDLB_WIRE_FIELDS(Type, ...)                                \
    void wire_fields(auto& wire, std::type_identity_t<Type>& it) { \
        wire(__VA_ARGS__);                                         \
    }

namespace pdlb::worker {

template <class First, class Second>
void wire_fields(auto& wire, std::pair<First, Second>& pair) {
    wire(pair.first, pair.second);
}

template <class Field, class Wire>
concept HasWireFields = requires(Wire& wire, Field& field) { wire_fields(wire, field); };

/// Turns structs into bytes.
class WireWriter {
public:
    static constexpr bool is_reading = false;

    explicit WireWriter(std::string& bytes) : bytes_(bytes) {}

    template <class... Fields>
    void operator()(const Fields&... fields) {
        (put(fields), ...);
    }

private:
    template <class Field>
    void put(const Field& field) {
        if constexpr (HasWireFields<Field, WireWriter>) {
            wire_fields(*this, const_cast<Field&>(field));
        } else {
            static_assert(std::is_trivially_copyable_v<Field>);
            bytes_.append(reinterpret_cast<const char*>(&field), sizeof field);
        }
    }
    void put(const std::string& text) {
        put(std::uint32_t(text.size()));
        bytes_ += text;
    }
    void put(const std::filesystem::path& path) { put(path.native()); }
    template <class Item>
    void put(const std::vector<Item>& items) {
        put(std::uint32_t(items.size()));
        for (const Item& item : items) put(item);
    }
    template <class Item>
    void put(const std::optional<Item>& item) {
        put(item.has_value());
        if (item) put(*item);
    }
    template <class... Kinds>
    void put(const std::variant<Kinds...>& choice) {
        put(std::uint8_t(choice.index()));
        std::visit([this](const auto& held) { this->put(held); }, choice);
    }

    std::string& bytes_;
};

/// Throws Error if the bytes end too soon.
class WireReader {
public:
    static constexpr bool is_reading = true;

    explicit WireReader(std::string_view bytes) : rest_(bytes) {}

    template <class... Fields>
    void operator()(Fields&... fields) {
        (get(fields), ...);
    }

private:
    static void check(bool sound) {
        if (!sound) throw Error("a message is damaged");
    }
    std::string_view take(std::size_t size) {
        check(size <= rest_.size());
        return std::exchange(rest_, rest_.substr(size)).substr(0, size);
    }
    std::size_t count() {
        std::uint32_t size = 0;
        get(size);
        check(size <= rest_.size());
        return size;
    }

    template <class Field>
    void get(Field& field) {
        if constexpr (HasWireFields<Field, WireReader>) {
            wire_fields(*this, field);
        } else {
            static_assert(std::is_trivially_copyable_v<Field>);
            take(sizeof field).copy(reinterpret_cast<char*>(&field), sizeof field);
        }
    }
    void get(bool& flag) { flag = take(1)[0] != 0; }
    void get(std::string& text) { text = take(count()); }
    void get(std::filesystem::path& path) { path = take(count()); }
    template <class Item>
    void get(std::vector<Item>& items) {
        items.clear();
        for (std::size_t left = count(); left > 0; --left) get(items.emplace_back());
    }
    template <class Item>
    void get(std::optional<Item>& item) {
        item.reset();
        if (take(1)[0] != 0) get(item.emplace(Item{}));
    }
    template <class... Kinds>
    void get(std::variant<Kinds...>& choice) {
        std::uint8_t index = 0;
        get(index);
        check(index < sizeof...(Kinds));
        std::size_t kind = 0;
        ((kind++ == index ? get(choice.template emplace<Kinds>(Kinds{})) : void()), ...);
    }

    std::string_view rest_;
};

}  // namespace pdlb::worker
