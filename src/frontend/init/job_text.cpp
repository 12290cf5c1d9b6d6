#include "frontend/init/job_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "frontend/init/launch_guess.hpp"
#include "report/json_text.hpp"
#include "support/printable.hpp"
#include "support/text.hpp"

namespace pdlb::init {
namespace {

constexpr std::size_t max_listed_fields = 12;
constexpr int first_timeout_s = 60;

std::string in_quotes(const std::string& text) {
    return '"' + text + '"';
}

/// Extents in terms of `name` that hold `count` elements when that is `n`, and `doubled` when it is twice as much.
std::vector<std::string> extents_for(double count, double doubled, double n, const std::string& name) {
    if (doubled <= count) return {fmt::format("{:.0f}", count)};
    const int degree = std::clamp(int(std::lround(std::log2(doubled / count))), 1, 3);
    if (degree == 1) {
        if (const double share = n / count; share >= 2 && share == std::floor(share) && doubled == 2 * count)
            return {fmt::format("ceil({} / {})", name, share)};
        const double slope = std::ceil((doubled - count) / n);
        const double rest = count - slope * n;
        return {(slope > 1 ? fmt::format("{:.0f} * {}", slope, name) : name) +
                (rest > 0 ? fmt::format(" + {:.0f}", rest) : "")};
    }
    for (int margin = 0; margin <= int(n) / 8; ++margin) {
        if (count <= std::pow(n + margin, degree) && doubled <= std::pow(2 * n + margin, degree))
            return {std::size_t(degree), margin > 0 ? fmt::format("{} + {}", name, margin) : name};
    }
    std::vector<std::string> extents(std::size_t(degree), name);
    extents.insert(
        extents.begin(),
        fmt::format("{:.0f}", std::ceil(std::max(count / std::pow(n, degree), doubled / std::pow(2 * n, degree)))));
    return extents;
}

std::string product_of(std::vector<std::string> factors) {
    for (std::string& factor : factors) {
        if (factors.size() > 1 && factor.find('+') != std::string::npos) factor = fmt::format("({})", factor);
    }
    return join(factors, " * ");
}

std::string list_of_extents(std::vector<std::string> extents) {
    for (std::string& extent : extents) {
        if (extent.find_first_not_of("0123456789") != std::string::npos) extent = in_quotes(extent);
    }
    return '[' + join(extents) + ']';
}

/// The type as which a job file gives what the parameter points to: for a struct, that of all its fields, or bytes.
DataType stored_type(const Parameter& parameter) {
    if (parameter.type) return *parameter.type;
    const auto is_like_first = [&](const Field& field) {
        return field.type.scalar == parameter.fields[0].type.scalar && !field.is_opaque &&
               parameter.size % size_of(field.type.scalar) == 0;
    };
    const bool is_uniform = !parameter.fields.empty() && std::ranges::all_of(parameter.fields, is_like_first);
    return {is_uniform ? parameter.fields[0].type.scalar : Scalar::u8};
}

std::string layout_of(const Parameter& parameter) {
    std::vector<std::string> fields;
    for (const Field& field : std::span(parameter.fields).first(std::min(parameter.fields.size(), max_listed_fields))) {
        fields.push_back(fmt::format("{} {}{} at {}", field.type.name(), field.name,
                                     field.count > 1 ? fmt::format("[{}]", field.count) : "", field.offset));
    }
    if (parameter.fields.size() > max_listed_fields) fields.emplace_back("and more");
    return fmt::format("{} has {} bytes{}{}", parameter.type_name, parameter.size, fields.empty() ? "" : ": ",
                       join(fields));
}

class JobWriter {
public:
    JobWriter(const kernel::KernelAnalysis& kernel, std::set<std::string> taken)
        : signature_(kernel.signature),
          space_(kernel),
          guess_(guess_launch(space_)),
          choice_(guess_.choice),
          taken_(std::move(taken)) {
        for (const Parameter& parameter : signature_.parameters) names_.push_back(new_name(parameter.name));
        for (std::size_t index = 0; index < space_.slots().size(); ++index) {
            const Slot& slot = space_.slots()[index];
            const Parameter& parameter = signature_.parameters[slot.position];
            slot_names_.push_back(!parameter.type               ? new_name(parameter.name + '_' + slot.name)
                                  : slot.name == parameter.name ? names_[slot.position]
                                                                : new_name(slot.name));
            if (slot_names_.back() == "n" && !choice_.values[index]) n_ = "n";
        }
        if (n_.empty()) n_ = new_name("n");
    }

    std::string text(const std::vector<Member>& program) {
        add_params();
        std::vector<std::string> arguments;
        std::vector<std::string> guessed;
        for (std::size_t position = 0; position < names_.size(); ++position) {
            arguments.push_back(argument_at(position));
            const Parameter& parameter = signature_.parameters[position];
            if (parameter.kind == Parameter::Kind::sampler) guessed.push_back("the sampler " + parameter.name);
            if (parameter.kind == Parameter::Kind::local)
                guessed.push_back(
                    fmt::format("the bytes of {}{}", parameter.name,
                                guess_.reach.parameters[position].is_bounded ? ", which fit this launch" : ""));
        }
        std::vector<Member> members{{R"("name": )" + quoted_literal(signature_.name)}};
        members.insert(members.end(), program.begin(), program.end());
        members.push_back({R"("params": )" + block_text(params_)});
        members.push_back({R"("buffers": )" + block_text(buffers_)});
        members.push_back({R"("kernel": )" + quoted_literal(signature_.name)});
        add_range(members);
        members.push_back(
            {fmt::format(R"("args": [{}])", join(arguments)), guessed.empty() ? "" : "guess: " + join(guessed, "; ")});
        if (guess_.has_open_loop)
            members.push_back(
                {fmt::format(R"("timeout": {})", first_timeout_s), "guess: a loop may never end on made-up data"});
        return block_text(members);
    }

private:
    /// As near to `wanted` as the job file's names allow.
    std::string new_name(std::string_view wanted) {
        std::string name;
        for (const unsigned char letter : wanted) {
            if (letter != ']') name += std::isalnum(letter) != 0 ? char(letter) : '_';
        }
        while (name.empty() || !taken_.insert(name).second) name += '_';
        return name;
    }

    bool uses_n() const {
        for (std::size_t position = 0; position < names_.size(); ++position) {
            const Parameter& parameter = signature_.parameters[position];
            const auto [count, doubled] = guess_.elements[position];
            if ((parameter.kind == Parameter::Kind::image || parameter.is_pointer()) && doubled > count) return true;
        }
        return !choice_.is_one_group || std::ranges::count(choice_.values, std::optional<int>()) > 0;
    }

    void add_params() {
        if (uses_n()) params_.push_back({fmt::format(R"("{}": {})", n_, choice_.n), "guess: the size of the problem"});
        const LaunchChoice first = space_.first_choice();
        for (std::size_t index = 0; index < slot_names_.size(); ++index) {
            if (slot_names_[index] == n_) continue;
            const std::optional<int> value = choice_.values[index];
            params_.push_back(
                {fmt::format(R"("{}": {})", slot_names_[index], value ? std::to_string(*value) : in_quotes(n_)),
                 fmt::format("guess: {}{}", space_.slots()[index].type.name(),
                             value != first.values[index] ? ", chosen to suit the kernel's indices" : "")});
        }
    }

    void add_range(std::vector<Member>& members) const {
        std::vector<std::string> global;
        std::vector<std::string> local;
        for (const std::size_t size : std::span(choice_.local.sizes).first(space_.dimensions())) {
            local.push_back(std::to_string(size));
            global.push_back(choice_.is_one_group    ? local.back()
                             : choice_.n % size == 0 ? n_
                                                     : fmt::format("roundup({}, {})", n_, size));
        }
        std::vector<std::string> notes;
        if (space_.may_wait_for_groups()) notes.emplace_back("one group, since it may wait for others");
        if (guess_.reach.faults > 0) notes.emplace_back("no launch was found that surely stays in bounds");
        members.push_back(
            {R"("global": )" + list_of_extents(global), notes.empty() ? "guess" : "guess: " + join(notes, "; ")});
        if (!space_.uses_group()) return;
        members.push_back({R"("local": )" + list_of_extents(local),
                           space_.has_required_group() ? "the kernel requires this" : "guess"});
    }

    std::vector<std::string> extents_at(std::size_t position) const {
        const auto [count, doubled] = guess_.elements[position];
        return extents_for(count, doubled, double(choice_.n), n_);
    }

    std::string random_contents(std::string_view range = "") const {
        return fmt::format(R"(, "random": {{"seed": {}{}}})", buffers_.size() + 1, range);
    }

    std::string saved_as(std::size_t position, std::string_view extension) const {
        return R"(, "save": )" +
               quoted_literal(fmt::format("results/{}-{}.{}", signature_.name, names_[position], extension));
    }

    /// Integers are random only where no index and no loop depends on them.
    std::string contents_of(const Parameter& parameter) const {
        const DataType type = stored_type(parameter);
        if (parameter.dense_store || (!parameter.type && type.scalar == Scalar::u8)) return "";
        if (is_floating(type.scalar)) return random_contents();
        if (guess_.reach.is_proven && !guess_.has_open_loop && !parameter.may_write)
            return random_contents(R"(, "min": 1, "max": 100)");
        return choice_.data != 0 ? fmt::format(R"(, "fill": {})", choice_.data) : "";
    }

    void add_buffer(std::size_t position) {
        const Parameter& parameter = signature_.parameters[position];
        const BufferReach& reach = guess_.reach.parameters[position];
        const DataType type = stored_type(parameter);
        const bool is_struct = !parameter.type && parameter.size > 1;
        std::vector<std::string> extents = extents_at(position);
        if (is_struct) extents.push_back(std::to_string(parameter.size / type.size()));
        const std::string contents = contents_of(parameter);
        const bool is_written = parameter.kind == Parameter::Kind::global && parameter.may_write;

        std::vector<std::string> guessed;
        if (parameter.size == 0) guessed.emplace_back("the type");
        if (!parameter.dense_store)
            guessed.emplace_back(contents.empty() ? "the contents, which are zeros" : "the contents");
        if (!reach.is_bounded || reach.bytes == 0)
            guessed.emplace_back("the shape, since the kernel's indices do not give it");
        std::vector<std::string> notes;
        if (!guessed.empty()) notes.push_back("guess: " + join(guessed, "; "));
        if (reach.may_underrun) notes.emplace_back("This launch may reach before its start");
        if (is_struct) notes.push_back(layout_of(parameter));
        buffers_.push_back({fmt::format(R"("{}": {{"type": "{}", "shape": {}{}{}}})", names_[position], type.name(),
                                        list_of_extents(extents), contents,
                                        is_written ? saved_as(position, "npy") : R"(, "readonly": true)"),
                            join(notes, ". ")});
    }

    void add_image(std::size_t position) {
        const Parameter& parameter = signature_.parameters[position];
        const Scalar channel = parameter.channel_types.empty() ? Scalar::f32 : parameter.channel_types.back();
        const std::string side = product_of(extents_at(position));
        const bool is_signed = channel == Scalar::i32;
        buffers_.push_back(
            {fmt::format(R"("{}": {{"type": "{}", "shape": {}{}{}}})", names_[position], is_signed ? "char4" : "uchar4",
                         list_of_extents({side, side}),
                         parameter.may_write ? saved_as(position, is_signed ? "npy" : "png") : random_contents(),
                         channel != Scalar::f32 ? R"(, "image": "integer")" : ""),
             parameter.may_write ? "guess: the type and the shape" : "guess: the type, the shape and the contents"});
    }

    /// Bytes of zero stand wherever the kernel's struct has more padding than its fields' own alignment gives.
    std::string struct_at(std::size_t position) {
        const Parameter& parameter = signature_.parameters[position];
        std::vector<std::string> fields;
        std::size_t end = 0;
        std::size_t alignment = 1;
        const auto pad_to = [&](std::size_t offset, std::size_t unit) {
            for (; end + unit <= offset; ++end) fields.emplace_back(R"({"uchar": 0})");
        };
        for (std::size_t index = 0; index < slot_names_.size(); ++index) {
            const Slot& slot = space_.slots()[index];
            if (slot.position != position) continue;
            pad_to(slot.offset, slot.type.size());
            fields.push_back(fmt::format(R"({{"{}": "{}"}})", slot.type.name(), slot_names_[index]));
            end = slot.offset + slot.type.size();
            alignment = std::max(alignment, slot.type.size());
        }
        if (!fields.empty()) {
            pad_to(parameter.size, alignment);
            return fmt::format(R"({{"struct": [{}]}})", join(fields));
        }
        buffers_.push_back(
            {fmt::format(R"("{}": {{"type": "uchar", "shape": [{}]}})", names_[position], parameter.size),
             "guess: the contents, which are zeros. " + layout_of(parameter)});
        return fmt::format(R"({{"bytes": "{}"}})", names_[position]);
    }

    std::string argument_at(std::size_t position) {
        const Parameter& parameter = signature_.parameters[position];
        if (parameter.kind == Parameter::Kind::sampler) return R"({"sampler": "nearest"})";
        if (parameter.kind == Parameter::Kind::local) {
            std::vector<std::string> factors = extents_at(position);
            factors.push_back(std::to_string(element_bytes(parameter)));
            return fmt::format(R"({{"local": "{}"}})", product_of(factors));
        }
        if (parameter.kind != Parameter::Kind::value) {
            parameter.kind == Parameter::Kind::image ? add_image(position) : add_buffer(position);
            return in_quotes(names_[position]);
        }
        if (!parameter.type) return struct_at(position);
        std::vector<std::string> components;
        for (std::size_t index = 0; index < slot_names_.size(); ++index) {
            if (space_.slots()[index].position == position) components.push_back(in_quotes(slot_names_[index]));
        }
        return components.size() == 1 ? components[0] : '[' + join(components) + ']';
    }

    const KernelSignature& signature_;
    LaunchSpace space_;
    LaunchGuess guess_;
    const LaunchChoice& choice_;
    std::set<std::string> taken_;
    std::vector<std::string> names_;  // Of the parameters.
    std::vector<std::string> slot_names_;
    std::string n_;
    std::vector<Member> params_;
    std::vector<Member> buffers_;
};

}  // namespace

std::string block_text(const std::vector<Member>& members, std::string_view brackets) {
    std::string text(1, brackets[0]);
    for (const Member& member : members) {
        text += "\n  ";
        for (const char letter : member.text) text += letter == '\n' ? "\n  " : std::string_view(&letter, 1);
        if (&member != &members.back()) text += ',';
        std::string comment = printable(member.comment);
        std::ranges::replace(comment, '\n', ' ');
        if (!comment.empty()) text += "  // " + comment;
    }
    if (!members.empty()) text += '\n';
    return text + brackets[1];
}

std::string quoted_literal(std::string_view text) {
    std::string doubled;
    for (const char letter : text) doubled.append(letter == '{' || letter == '}' ? 2 : 1, letter);
    return report::json_text(doubled);
}

std::string job_text(const kernel::KernelAnalysis& kernel, const std::vector<Member>& program,
                     std::set<std::string> taken) {
    return JobWriter(kernel, std::move(taken)).text(program);
}

}  // namespace pdlb::init
