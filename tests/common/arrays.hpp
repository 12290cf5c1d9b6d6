#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "job/buffer.hpp"

namespace pdlb::test {

template <class Element>
std::string text_of_elements(const std::vector<Element>& elements) {
    return {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Element)};
}

template <class Element>
std::vector<Element> elements_in(std::span<const std::byte> bytes) {
    std::vector<Element> elements(bytes.size() / sizeof(Element));
    if (!elements.empty()) std::memcpy(elements.data(), bytes.data(), elements.size() * sizeof(Element));
    return elements;
}

template <class Element>
std::vector<Element> elements_from(const Source& source, std::size_t count, std::size_t first = 0) {
    std::vector<Element> elements(count);
    source.read(first * sizeof(Element), std::as_writable_bytes(std::span(elements)));
    return elements;
}

}  // namespace pdlb::test
