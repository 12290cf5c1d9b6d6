#include <fmt/core.h>

#include <algorithm>

#include "io/jobfile/definition.hpp"
#include "job/profile.hpp"

namespace pdlb::io {
namespace {

/// An object, or just its filter.
SamplerArgument read_sampler(const JsonValue& json) {
    using Address = SamplerArgument::Address;
    const auto is_linear = [](const JsonValue& filter) { return filter.as_choice({"nearest", "linear"}) == 1; };
    if (json.is(JsonValue::Kind::text)) return {.linear = is_linear(json)};
    json.allow_keys({"filter", "address", "normalized"}, "a sampler");
    SamplerArgument sampler;
    if (const JsonValue* filter = json.find("filter")) sampler.linear = is_linear(*filter);
    if (const JsonValue* normalized = json.find("normalized")) sampler.normalized = normalized->as_boolean();
    if (const JsonValue* address = json.find("address")) {
        sampler.address = Address(address->as_choice({"none", "clamp-to-edge", "clamp", "repeat", "mirrored-repeat"}));
        if (sampler.address >= Address::repeat && !sampler.normalized) {
            address->place.fail(R"(OpenCL repeats only coordinates from 0 to 1: add "normalized": true)");
        }
    }
    return sampler;
}

class StepReader {
public:
    explicit StepReader(Names& names) : names_(names) {}

    StepsDefinition read(const JsonValue& job) {
        const std::size_t earlier_mentions = names_.mentions().size();
        Hasher hasher;
        const JsonValue* list = job.find("steps");
        bool has_launch = false;
        for (const std::string_view key : launch_keys) {
            const JsonValue* member = job.find(key);
            if (member == nullptr) continue;
            if (list != nullptr) {
                member->key_place().fail(fmt::format(R"(the job has "steps", so "{}" belongs in one of them)", key));
            }
            member->hash(hasher.add(key));
            has_launch = true;
        }
        if (list != nullptr) {
            list->hash(hasher);
            result_.steps = steps(*list);
        } else if (has_launch) {
            result_.steps.push_back({launch(job), job.place, needs_data_});
        } else if (job.find("source") != nullptr || job.find("code") != nullptr || job.find("buffers") == nullptr) {
            job.place.fail(R"(the job does nothing: give it "kernel", "global" and "args", or "steps")");
        }
        result_.digest = hasher.digest();
        for (const Symbol symbol : std::span(names_.mentions()).subspan(earlier_mentions)) {
            if (symbol.kind != Symbol::Kind::parameter || std::ranges::count(result_.parameters, symbol.index) > 0)
                continue;
            result_.parameters.push_back(symbol.index);
        }
        return std::move(result_);
    }

private:
    std::vector<StepDefinition> steps(const JsonValue& list) {
        const bool outer_needs_data = needs_data_;
        std::vector<StepDefinition> all;
        for (const JsonValue& json : list.as_list()) {
            needs_data_ = false;
            all.push_back({action(json), json.place, needs_data_});
        }
        needs_data_ = outer_needs_data;
        return all;
    }

    decltype(StepDefinition::action) action(const JsonValue& json) {
        if (json.find("kernel") != nullptr) {
            json.allow_keys({"kernel", "global", "local", "offset", "args"}, "a launch");
            return launch(json);
        }
        if (json.find("for") != nullptr) return for_loop(json);
        if (json.find("while") != nullptr) return while_loop(json);
        if (json.find("swap") != nullptr) return swap(json);
        if (json.find("fill") != nullptr) return fill(json);
        if (json.find("copy") != nullptr) return copy(json);
        json.allow_keys({"kernel", "for", "while", "swap", "fill", "copy", "global", "local", "offset", "args", "from",
                         "to", "step", "steps", "max", "value", "at", "count", "start"},
                        "a step");
        json.place.fail(R"(a step needs one of "kernel", "for", "while", "swap", "fill" and "copy")");
    }

    Expression expression(const JsonValue& json) {
        Expression parsed(json, names_);
        needs_data_ = needs_data_ || parsed.reads_data();
        return parsed;
    }

    std::optional<Expression> optional_expression(const JsonValue& owner, std::string_view key) {
        const JsonValue* json = owner.find(key);
        return json != nullptr ? std::optional(expression(*json)) : std::nullopt;
    }

    Expression expression_or(const JsonValue& owner, std::string_view key, Number absent) {
        return optional_expression(owner, key).value_or(Expression(absent, owner.place));
    }

    std::vector<Expression> expressions(const JsonValue& json) {
        std::vector<Expression> all = read_expressions(json, names_);
        needs_data_ = needs_data_ || std::ranges::any_of(all, &Expression::reads_data);
        return all;
    }

    std::vector<Expression> extent(const JsonValue* json) {
        if (json == nullptr) return {};
        const std::size_t dimensions = json->one_or_many().size();
        if (dimensions < 1 || dimensions > 3) {
            json->place.fail(fmt::format("\"{}\" needs one to three extents, not {}", json->key, dimensions));
        }
        return expressions(*json);
    }

    BufferIndex buffer(const JsonValue& json) { return names_.mention_buffer(json.as_text(), json.place); }

    ArgumentDefinition argument(const JsonValue& json) {
        using Kind = ArgumentDefinition::Kind;
        if (json.is(JsonValue::Kind::null)) return {Kind::null};
        if (json.is(JsonValue::Kind::text)) {
            const auto symbol = names_.find(json.text);
            if (symbol && symbol->kind == Symbol::Kind::buffer) return {Kind::buffer, symbol->index};
        }
        if (!json.is(JsonValue::Kind::object)) return {Kind::numbers, 0, expressions(json)};
        if (json.items.size() != 1) json.place.fail(R"(an argument in braces has one key, as in {"float": 2})");

        const JsonValue& member = json.items[0];
        if (const auto type = DataType::parse(member.key)) return {Kind::numbers, 0, expressions(member), type};
        json.allow_keys({"local", "bytes", "sampler", "char", "uchar", "short", "ushort", "int", "uint", "long",
                         "ulong", "half", "float", "double"},
                        "an argument");
        if (member.key == "local") return {Kind::local, 0, {expression(member)}};
        if (member.key == "sampler") return {.kind = Kind::sampler, .sampler = read_sampler(member)};
        return {Kind::bytes, buffer(member)};
    }

    LaunchDefinition launch(const JsonValue& json) {
        LaunchDefinition step{result_.launch_steps++, TextTemplate(json.need("kernel", "a launch"), names_),
                              extent(&json.need("global", "a launch")), extent(json.find("local")),
                              extent(json.find("offset"))};
        if (const JsonValue* arguments = json.find("args")) {
            for (const JsonValue& item : arguments->as_list()) step.arguments.push_back(argument(item));
        }
        return step;
    }

    ForDefinition for_loop(const JsonValue& json) {
        json.allow_keys({"for", "from", "to", "step", "while", "steps"}, "a for loop");
        ForDefinition loop{names_.loop_depth(), expression_or(json, "from", 0),
                           expression(json.need("to", "a for loop")), expression_or(json, "step", 1)};
        const JsonValue& variable = *json.find("for");
        names_.enter_loop(variable.as_text(), variable.place);
        result_.loop_depth = std::max(result_.loop_depth, names_.loop_depth());
        if (const JsonValue* condition = json.find("while")) loop.condition = Expression(*condition, names_);
        loop.steps = steps(json.need("steps", "a for loop"));
        names_.leave_loop();
        return loop;
    }

    WhileDefinition while_loop(const JsonValue& json) {
        json.allow_keys({"while", "max", "steps"}, "a while loop");
        return {Expression(*json.find("while"), names_), expression_or(json, "max", max_steps_in_job),
                steps(json.need("steps", "a while loop"))};
    }

    SwapDefinition swap(const JsonValue& json) {
        json.allow_keys({"swap"}, "a swap");
        const auto& pair = json.find("swap")->as_list();
        if (pair.size() != 2) json.place.fail(R"(a swap needs two buffers, as in ["a", "b"])");
        return {buffer(pair[0]), buffer(pair[1])};
    }

    FillDefinition fill(const JsonValue& json) {
        json.allow_keys({"fill", "value", "at", "count"}, "a fill");
        return {buffer(*json.find("fill")), expressions(json.need("value", "a fill")), expression_or(json, "at", 0),
                optional_expression(json, "count")};
    }

    CopyDefinition copy(const JsonValue& json) {
        json.allow_keys({"copy", "to", "start", "at", "count"}, "a copy");
        return {buffer(*json.find("copy")), buffer(json.need("to", "a copy")), expression_or(json, "start", 0),
                expression_or(json, "at", 0), optional_expression(json, "count")};
    }

    Names& names_;
    StepsDefinition result_;
    bool needs_data_ = false;  // Of the step being read.
};

}  // namespace

StepsDefinition read_steps(const JsonValue& job, Names& names) {
    names.in_steps = true;
    StepsDefinition steps = StepReader(names).read(job);
    names.in_steps = false;
    return steps;
}

}  // namespace pdlb::io
