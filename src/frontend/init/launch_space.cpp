#include "frontend/init/launch_space.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

namespace pdlb::init {
namespace {

using kernel::RangeOp;

constexpr std::size_t max_slots_of_struct = 64;

/// In lower case, split at underscores, digits and capitals.
std::vector<std::string> words_of(std::string_view name) {
    std::vector<std::string> words(1);
    bool follows_lower = false;
    for (const unsigned char letter : name) {
        if (std::isalpha(letter) == 0 || (follows_lower && std::isupper(letter) != 0)) words.emplace_back();
        if (std::isalpha(letter) != 0) words.back() += char(std::tolower(letter));
        follows_lower = std::islower(letter) != 0;
    }
    std::erase(words, "");
    return words;
}

bool has_word(std::string_view name, std::initializer_list<std::string_view> known) {
    return std::ranges::any_of(words_of(name), [&](const std::string& word) {
        return std::ranges::any_of(
            known, [&](std::string_view each) { return word.starts_with(each) || word.ends_with(each); });
    });
}

bool names_a_start(std::string_view name) {
    return has_word(name, {"offset", "start", "begin", "first"});
}

/// Such a number is small, though it may bound a loop as an extent does.
bool names_a_small_number(std::string_view name) {
    return has_word(name, {"radius", "halo", "border", "pad", "iter", "shift"});
}

bool names_an_extent(std::string_view name) {
    const auto is_short_form = [](const std::string& word) {
        return word == "m" || word == "w" || word == "h" ||
               (word.size() <= 3 && (word[0] == 'n' || word.starts_with("ld")));
    };
    return std::ranges::any_of(words_of(name), is_short_form) ||
           has_word(name, {"size", "count", "len", "num", "width", "height", "depth", "rows", "cols", "dim", "pitch",
                           "elements"});
}

/// The position and the offset of each argument below which the kernel keeps an id or a loop's counter.
std::set<std::pair<std::size_t, std::size_t>> upper_limits(const kernel::BoundsModel& model) {
    std::set<std::pair<std::size_t, std::size_t>> limits;
    std::vector<bool> counts(model.nodes.size());
    for (kernel::RangeId id = 0; id < model.nodes.size(); ++id) {
        const kernel::RangeNode& node = model.nodes[id];
        const auto operands = std::span(node.operands).first(kernel::traits_of(node.op).operands);
        const bool compares = node.op >= RangeOp::not_equal && node.op <= RangeOp::unsigned_greater;
        counts[id] = node.op == RangeOp::index_below || node.op == RangeOp::loop ||
                     std::ranges::any_of(compares ? operands.first(1) : operands,
                                         [&](kernel::RangeId each) { return bool(counts[each]); });
        if ((node.op != RangeOp::less && node.op != RangeOp::unsigned_less) || !counts[id]) continue;
        const kernel::RangeNode* limit = &model.nodes[node.operands[1]];
        while (limit->op == RangeOp::zero_extend || limit->op == RangeOp::truncate || limit->op == RangeOp::subtract)
            limit = &model.nodes[limit->operands[0]];
        if (limit->op == RangeOp::argument) limits.emplace(limit->number, model.nodes[limit->operands[0]].number);
    }
    return limits;
}

std::size_t dimensions_of(const kernel::KernelAnalysis& kernel) {
    std::size_t last = 0;
    for (kernel::TermId id = 0; id < kernel.work.terms.size(); ++id) {
        const kernel::TermNode& term = kernel.work.terms[id];
        if (term.op >= kernel::TermOp::global_id && term.op <= kernel::TermOp::group_id)
            last = std::max(last, std::size_t(term.number));
    }
    if (kernel.bounds) {
        for (const kernel::RangeNode& node : kernel.bounds->nodes) {
            const kernel::RangeNode& count = kernel.bounds->nodes[node.operands[0]];
            if (node.op == RangeOp::index_below && count.op >= RangeOp::global_size && count.op <= RangeOp::group_count)
                last = std::max(last, std::size_t(count.number));
        }
    }
    for (std::size_t axis = last; axis < 3; ++axis) {
        if (kernel.signature.required_local.at(axis) > 1) last = axis;
    }
    return std::min<std::size_t>(last + 1, 3);
}

/// None has more than 256 work-items, which every device allows.
std::vector<Extent> work_groups_for(const kernel::KernelAnalysis& kernel, std::size_t dimensions) {
    using Sizes = std::vector<std::array<std::size_t, 3>>;
    constexpr std::size_t private_bytes_of_group = std::size_t{512} << 10U;
    const KernelSignature& signature = kernel.signature;
    if (signature.required_local[0] != 0) return {{signature.required_local, dimensions}};
    const bool has_arrays = kernel.work.local_bytes > 0;
    if (!signature.sees_group && !has_arrays &&
        std::ranges::count(signature.parameters, Parameter::Kind::local, &Parameter::kind) == 0)
        return {{{1, 1, 1}, dimensions}};
    Sizes sizes{{4, 4, 4}, {8, 8, 4}, {8, 8, 1}, {2, 2, 2}};
    if (dimensions == 2)
        sizes = {{16, 16, 1}, {32, 8, 1}, {8, 8, 1},  {16, 8, 1}, {32, 4, 1},
                 {16, 4, 1},  {4, 4, 1},  {64, 1, 1}, {16, 1, 1}, {2, 2, 1}};
    if (dimensions == 1) {
        sizes.clear();
        for (std::size_t items = 256; items > 1; items /= 2) sizes.push_back({items, 1, 1});
        // A kernel's own arrays are most likely made for the largest group that fits them.
        if (!has_arrays) std::rotate(sizes.begin(), sizes.begin() + 2, sizes.begin() + 3);
    }
    std::vector<Extent> groups;
    for (const auto& size : sizes) {
        if (size[0] * size[1] * size[2] * signature.private_bytes <= private_bytes_of_group)
            groups.push_back({size, dimensions});
    }
    groups.push_back({{1, 1, 1}, dimensions});
    return groups;
}

/// Whether some loop does nothing but watch one place in memory.
bool polls_memory(const kernel::WorkLoop& loop, const kernel::TermTable& terms, std::size_t depth = 0) {
    return std::ranges::any_of(loop.loops, [&](const kernel::WorkLoop& inner) {
        if (!inner.loops.empty()) return polls_memory(inner, terms, depth + 1);
        bool watches = false;
        for (const kernel::WorkBlock& block : inner.blocks) {
            if (block.costs[kernel::WorkKind::float_ops] + block.costs[kernel::WorkKind::double_ops] > 0) return false;
            for (const kernel::MemoryAccess& access : block.accesses) {
                const kernel::TermNode& address = terms[access.address];
                if (access.kind == kernel::MemoryAccess::Kind::store || address.data_variables != 0 ||
                    (address.variables & kernel::variable::counter(depth)) != 0)
                    return false;
                watches = true;
            }
        }
        const kernel::TermNode& passes = terms[inner.passes];
        return watches && (passes.data_variables != 0 || (passes.op == kernel::TermOp::constant && passes.number < 1));
    });
}

/// Whether a list of its fields can describe it: it is small, and neither packed nor a union.
bool has_plain_fields(const Parameter& parameter) {
    std::size_t end = 0;
    std::size_t count = 0;
    for (const Field& field : parameter.fields) {
        const std::size_t size = field.type.size();
        if (field.is_opaque || field.offset < end || field.offset % size != 0 || parameter.size % size != 0)
            return false;
        end = field.offset + field.count * size;
        count += field.count;
    }
    return count > 0 && count <= max_slots_of_struct;
}

}  // namespace

LaunchSpace::LaunchSpace(const kernel::KernelAnalysis& kernel)
    : kernel_(kernel), dimensions_(dimensions_of(kernel)), work_groups_(work_groups_for(kernel, dimensions_)) {
    for (std::size_t position = 0; position < kernel.signature.parameters.size(); ++position) add_slots(position);
    const auto limits = kernel.bounds ? upper_limits(*kernel.bounds) : upper_limits({});
    for (Slot& slot : slots_) {
        const bool is_count = !is_floating(slot.type.scalar) && size_of(slot.type.scalar) > 1;
        slot.is_extent = is_count && !names_a_start(slot.name) && !names_a_small_number(slot.name) &&
                         (names_an_extent(slot.name) || limits.contains({slot.position, slot.offset}));
    }
}

void LaunchSpace::add_slots(std::size_t position) {
    const Parameter& parameter = kernel_.signature.parameters[position];
    if (parameter.kind != Parameter::Kind::value) return;
    if (parameter.type) {
        const auto [scalar, width] = *parameter.type;
        if (width == 1 || width > 4 || is_floating(scalar))
            return slots_.push_back({position, 0, *parameter.type, parameter.name});
        for (std::size_t index = 0; index < width; ++index) {
            slots_.push_back({position,
                              index * size_of(scalar),
                              {scalar},
                              fmt::format("{}_{}", parameter.name, std::string_view("xyzw")[index])});
        }
    } else if (has_plain_fields(parameter)) {
        for (const Field& field : parameter.fields) {
            for (std::size_t index = 0; index < field.count; ++index) {
                slots_.push_back({position, field.offset + index * field.type.size(), field.type,
                                  field.count > 1 ? fmt::format("{}_{}", field.name, index) : field.name});
            }
        }
    }
}

bool LaunchSpace::may_wait_for_groups() const {
    return uses_group() && polls_memory(kernel_.work.body, kernel_.work.terms);
}

LaunchChoice LaunchSpace::first_choice() const {
    const auto& functions = kernel_.signature.work_item_functions;
    const bool has_no_id =
        functions && std::ranges::none_of(*functions, [](const std::string& name) { return name.ends_with("_id"); });
    LaunchChoice choice{std::array<std::size_t, 3>{1024, 256, 64}.at(dimensions_ - 1), work_groups_[0],
                        has_no_id || may_wait_for_groups()};
    for (const Slot& slot : slots_)
        choice.values.push_back(slot.is_extent ? std::nullopt : std::optional(names_a_start(slot.name) ? 0 : 1));
    return choice;
}

Launch LaunchSpace::launch_of(const LaunchChoice& choice) const {
    Launch launch{kernel_.signature.name, choice.local, choice.local};
    for (std::size_t axis = 0; axis < dimensions_ && !choice.is_one_group; ++axis) {
        const std::size_t group = choice.local.sizes.at(axis);
        launch.global.sizes.at(axis) = (choice.n + group - 1) / group * group;
    }
    for (const Parameter& parameter : kernel_.signature.parameters) {
        Argument& argument = launch.arguments.emplace_back();
        if (parameter.kind != Parameter::Kind::value) continue;
        argument = parameter.type ? Argument(NumberArgument{}) : BytesArgument{std::vector<std::byte>(parameter.size)};
    }
    for (std::size_t index = 0; index < slots_.size(); ++index) {
        const Slot& slot = slots_[index];
        const Number value = choice.values[index] ? Number(*choice.values[index]) : Number(choice.n);
        Argument& argument = launch.arguments[slot.position];
        if (auto* number = std::get_if<NumberArgument>(&argument)) {
            number->values.push_back(value);
            continue;
        }
        for (std::size_t component = 0; component < slot.type.width; ++component) {
            const std::size_t offset = slot.offset + component * size_of(slot.type.scalar);
            encode_scalar(value, slot.type.scalar, &std::get<BytesArgument>(argument).bytes.at(offset));
        }
    }
    return launch;
}

}  // namespace pdlb::init
