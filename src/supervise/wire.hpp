#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "pdlb/error.hpp"

// Structs as bytes. A type that is not trivially copyable lists its members once, for both directions:
//
//     template <class Wire> void wire_fields(Wire& wire, Type& value) { wire(value.first, value.second); }

namespace pdlb::core {

template <class Wire, class First, class Second>
void wire_fields(Wire& wire, std::pair<First, Second>& pair) {
    wire(pair.first, pair.second);
}

class WireWriter {
public:
    explicit WireWriter(std::string& bytes) : bytes_(bytes) {}

    template <class... Fields>
    void operator()(const Fields&... fields) {
        (put(fields), ...);
    }

private:
    template <class Field>
    void put(const Field& field) {
        if constexpr (std::is_trivially_copyable_v<Field>) {
            bytes_.append(reinterpret_cast<const char*>(&field), sizeof field);
        } else {
            wire_fields(*this, const_cast<Field&>(field));
        }
    }
    void put(const std::string& text) {
        put(std::uint32_t(text.size()));
        bytes_ += text;
    }
    template <class Item>
    void put(const std::vector<Item>& items) {
        put(std::uint32_t(items.size()));
        for (const Item& item : items) put(item);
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
        if constexpr (std::is_trivially_copyable_v<Field>) {
            take(sizeof field).copy(reinterpret_cast<char*>(&field), sizeof field);
        } else {
            wire_fields(*this, field);
        }
    }
    void get(std::string& text) { text = take(count()); }
    template <class Item>
    void get(std::vector<Item>& items) {
        items.resize(count());
        for (Item& item : items) get(item);
    }
    template <class... Kinds>
    void get(std::variant<Kinds...>& choice) {
        std::uint8_t index = 0;
        get(index);
        check(index < sizeof...(Kinds));
        std::size_t kind = 0;
        ((kind++ == index ? get(choice.template emplace<Kinds>()) : void()), ...);
    }

    std::string_view rest_;
};

}  // namespace pdlb::core
