#include "frontend/cc/polyhedral/integer_pool.hpp"

#include <gmp.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace pdlb::cc {
namespace {

union Cell {
    Cell* next;
    mp_limb_t limbs[4];
};

constexpr std::size_t cells_in_block = 4096;
Cell* free_cells = nullptr;

void* allocate_or_abort(std::size_t bytes) {
    void* memory = std::malloc(bytes);
    if (memory == nullptr) std::abort();  // As GMP does, since it cannot go on.
    return memory;
}

void release_limbs(void* memory, std::size_t bytes) {
    if (bytes > sizeof(Cell)) return std::free(memory);
    static_cast<Cell*>(memory)->next = free_cells;
    free_cells = static_cast<Cell*>(memory);
}

void* allocate_limbs(std::size_t bytes) {
    if (bytes > sizeof(Cell)) return allocate_or_abort(bytes);
    if (free_cells == nullptr) {
        auto* block = static_cast<Cell*>(allocate_or_abort(cells_in_block * sizeof(Cell)));
        for (std::size_t at = 0; at < cells_in_block; ++at) release_limbs(&block[at], sizeof(Cell));
    }
    Cell* cell = free_cells;
    free_cells = cell->next;
    return cell;
}

void* resize_limbs(void* memory, std::size_t old_bytes, std::size_t bytes) {
    if (old_bytes <= sizeof(Cell) && bytes <= sizeof(Cell)) return memory;
    void* moved = std::memcpy(allocate_limbs(bytes), memory, std::min(old_bytes, bytes));
    release_limbs(memory, old_bytes);
    return moved;
}

}  // namespace

void pool_small_integers() {
    mp_set_memory_functions(allocate_limbs, resize_limbs, release_limbs);
}

}  // namespace pdlb::cc
