#include "io/jobfile/steps.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/jobfile/step_walk.hpp"
#include "io/jobfile/variants.hpp"

namespace pdlb::io {
namespace {

constexpr std::size_t max_struct_bytes = 65536;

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

void evaluate_extent(const std::vector<Expression>& sizes, const Scope& scope, Extent& extent) {
    extent.dimensions = sizes.size();
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) extent.sizes.at(axis) = sizes[axis].count(scope);
}

/// Reads each kind of step, and gives the function that takes it.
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
            result_.steps.push_back({launch(job), names_.reads_data});
        } else if (job.find("source") != nullptr || job.find("code") != nullptr || job.find("buffers") == nullptr) {
            job.place.fail(
                R"(the job does nothing: give it "kernel", "global" and "args", or "steps", or a "command")");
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
    using Action = std::function<void(StepWalk&)>;
    using SetArgument = std::function<void(StepWalk&, Argument&)>;

    std::vector<StepDefinition> steps(const JsonValue& list) {
        std::vector<StepDefinition> all;
        for (const JsonValue& json : list.as_list()) {
            names_.reads_data = false;
            all.push_back({action(json), names_.reads_data});
        }
        return all;
    }

    Action action(const JsonValue& json) {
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

    std::vector<Expression> extent(const JsonValue* json) {
        if (json == nullptr) return {};
        const std::size_t dimensions = json->one_or_many().size();
        if (dimensions < 1 || dimensions > 3) {
            json->place.fail(fmt::format("\"{}\" needs one to three extents, not {}", json->key, dimensions));
        }
        return read_expressions(*json, names_);
    }

    BufferIndex buffer(const JsonValue& json) { return names_.mention_buffer(json.as_text(), json.place); }

    static SetArgument fixed_argument(Argument value) {
        return [fixed = std::move(value)](StepWalk&, Argument& argument) { argument = fixed; };
    }

    SetArgument number_argument(const JsonValue& json, std::optional<DataType> type) {
        return [values = read_expressions(json, names_), type](StepWalk& walk, Argument& argument) {
            auto* numbers = std::get_if<NumberArgument>(&argument);
            if (numbers == nullptr) numbers = &argument.emplace<NumberArgument>();
            numbers->type = type;
            numbers->values.clear();
            for (const Expression& value : values) numbers->values.push_back(value.evaluate(walk));
        };
    }

    /// Its fields are laid out as in C: each is aligned to its size, and the whole to its largest field.
    SetArgument struct_argument(const JsonValue& list) {
        struct PlacedField {
            std::size_t offset;
            DataType type;
            std::vector<Expression> value;
        };
        const auto aligned = [](std::size_t offset, std::size_t unit) { return (offset + unit - 1) / unit * unit; };
        std::vector<PlacedField> all;
        std::size_t end = 0;
        std::size_t alignment = 1;
        for (const JsonValue& field : list.as_list()) {
            const bool has_one_key = field.is(JsonValue::Kind::object) && field.items.size() == 1;
            const auto type = has_one_key ? DataType::parse(field.items[0].key) : std::nullopt;
            if (!type) field.place.fail(R"(a struct's field is a type with its value, as in {"float": 2})");
            all.push_back({aligned(end, type->size()), *type, read_expressions(field.items[0], names_)});
            if (all.back().value.empty()) field.place.fail("the field has no value: give a number");
            end = all.back().offset + type->size();
            alignment = std::max(alignment, type->size());
        }
        if (end == 0 || end > max_struct_bytes) {
            list.place.fail(
                fmt::format("a struct by value has from 1 to {} bytes, and this has {}", max_struct_bytes, end));
        }
        return [fields = std::move(all), size = aligned(end, alignment)](StepWalk& walk, Argument& argument) {
            std::vector<std::byte> bytes(size);
            for (const auto& [offset, type, value] : fields)
                std::ranges::copy(encode_element(value, type, walk), &bytes[offset]);
            argument = BytesArgument{std::move(bytes)};
        };
    }

    SetArgument read_argument(const JsonValue& json) {
        if (json.is(JsonValue::Kind::null)) return fixed_argument(NullArgument{});
        if (json.is(JsonValue::Kind::text)) {
            const auto symbol = names_.find(json.text);
            if (symbol && symbol->kind == Symbol::Kind::buffer) return fixed_argument(BufferArgument{symbol->index});
        }
        if (!json.is(JsonValue::Kind::object)) return number_argument(json, std::nullopt);
        if (json.items.size() != 1) json.place.fail(R"(an argument in braces has one key, as in {"float": 2})");

        const JsonValue& member = json.items[0];
        if (const auto type = DataType::parse(member.key)) return number_argument(member, type);
        json.allow_keys({"local", "struct", "bytes", "sampler", "char", "uchar", "short", "ushort", "int", "uint",
                         "long", "ulong", "half", "float", "double"},
                        "an argument");
        if (member.key == "sampler") return fixed_argument(read_sampler(member));
        if (member.key == "struct") return struct_argument(member);
        if (member.key == "local") {
            return [bytes = Expression(member, names_)](StepWalk& walk, Argument& argument) {
                argument = LocalArgument{bytes.count(walk)};
            };
        }
        return [record = buffer(member)](StepWalk& walk, Argument& argument) {
            const std::size_t bytes = walk.layout(record).bytes();
            if (bytes > max_struct_bytes) {
                throw InputError(fmt::format("buffer '{}' is too large to pass by value: pass a pointer to it",
                                             walk.name_of(record)));
            }
            walk.runner.read(record, 0, argument.emplace<BytesArgument>(std::vector<std::byte>(bytes)).bytes);
        };
    }

    // The keys of each step are read one by one, since the order of mentions is part of a job's cache key.

    /// Sets one extent or argument of a launch.
    struct LaunchPart {
        std::function<void(StepWalk&, Launch&)> set;
        bool varies = false;  ///< It names a loop's variable or a buffer, so each pass works it out again.
    };

    Action launch(const JsonValue& json) {
        TextTemplate name(json.need("kernel", "a launch"), names_);
        std::vector<LaunchPart> parts;
        std::size_t mentions = names_.mentions().size();
        const auto add = [&](auto set) {
            const auto own = std::span(names_.mentions()).subspan(std::exchange(mentions, names_.mentions().size()));
            const auto is_parameter = [](Symbol symbol) { return symbol.kind == Symbol::Kind::parameter; };
            parts.push_back({std::move(set), !std::ranges::all_of(own, is_parameter)});
        };
        const auto add_extent = [&](const JsonValue* given, Extent Launch::*member) {
            add([sizes = extent(given), member](StepWalk& walk, Launch& launch) {
                evaluate_extent(sizes, walk, launch.*member);
            });
        };
        add_extent(&json.need("global", "a launch"), &Launch::global);
        add_extent(json.find("local"), &Launch::local);
        add_extent(json.find("offset"), &Launch::offset);
        std::size_t arguments = 0;
        if (const JsonValue* list = json.find("args")) {
            for (const JsonValue& item : list->as_list()) {
                add([set = read_argument(item), index = arguments++](StepWalk& walk, Launch& launch) {
                    set(walk, launch.arguments[index]);
                });
            }
        }
        return [number = result_.launch_steps++, kernel = std::move(name), all = std::move(parts),
                arguments](StepWalk& walk) {
            Launch& launch = walk.launches[number];
            const bool is_first = launch.kernel.empty();
            if (is_first) launch.kernel = kernel.expand(walk.instance);
            launch.arguments.resize(arguments);
            for (const LaunchPart& part : all) {
                if (is_first || part.varies) part.set(walk, launch);
            }
            walk.runner.launch(launch);
        };
    }

    Action for_loop(const JsonValue& json) {
        json.allow_keys({"for", "from", "to", "step", "while", "steps"}, "a for loop");
        const Expression from = expression_or(json, "from", 0, names_);
        const Expression to(json.need("to", "a for loop"), names_);
        const Expression step = expression_or(json, "step", 1, names_);
        const bool range_reads_data = names_.reads_data;
        const std::size_t depth = names_.loop_depth();
        const JsonValue& variable = *json.find("for");
        names_.enter_loop(variable.as_text(), variable.place);
        result_.loop_depth = std::max(result_.loop_depth, depth + 1);
        const std::optional<Expression> condition = optional_expression(json, "while", names_);
        std::vector<StepDefinition> inner = steps(json.need("steps", "a for loop"));
        names_.leave_loop();
        names_.reads_data = range_reads_data;
        return [=, body = std::move(inner)](StepWalk& walk) {
            const NumberRange range(from, to, step, walk);
            if (!condition) walk.count_passes(range.size(), to.place());
            for (std::size_t pass = 0; pass < range.size(); ++pass) {
                walk.loop_values[depth] = range[pass];
                if (condition && !walk.holds(*condition, pass)) break;
                if (condition) walk.count_passes(1, to.place());
                walk.take(body);
            }
        };
    }

    Action while_loop(const JsonValue& json) {
        json.allow_keys({"while", "max", "steps"}, "a while loop");
        const Expression condition(*json.find("while"), names_);
        const Expression limit = expression_or(json, "max", max_steps_in_job, names_);
        std::vector<StepDefinition> inner = steps(json.need("steps", "a while loop"));
        names_.reads_data = limit.reads_data();
        return [=, body = std::move(inner)](StepWalk& walk) {
            const std::uint64_t max = limit.count(walk);
            for (std::size_t pass = 0; walk.holds(condition, pass); ++pass) {
                if (pass == max && walk.runner.is_tracing()) return;
                if (pass == max) {
                    condition.place().fail(
                        fmt::format("the loop's condition still holds after its \"max\" of {} passes", max));
                }
                walk.count_passes(1, condition.place());
                walk.take(body);
            }
        };
    }

    Action swap(const JsonValue& json) {
        json.allow_keys({"swap"}, "a swap");
        const auto& pair = json.find("swap")->as_list();
        if (pair.size() != 2) json.place.fail(R"(a swap needs two buffers, as in ["a", "b"])");
        const std::array buffers{buffer(pair[0]), buffer(pair[1])};
        return [buffers](StepWalk& walk) { walk.runner.swap(buffers[0], buffers[1]); };
    }

    Action fill(const JsonValue& json) {
        json.allow_keys({"fill", "value", "at", "count"}, "a fill");
        const BufferIndex target = buffer(*json.find("fill"));
        const std::vector<Expression> value = read_expressions(json.need("value", "a fill"), names_);
        const Expression at = expression_or(json, "at", 0, names_);
        return [=, count = optional_expression(json, "count", names_)](StepWalk& walk) {
            const auto [offset, size] = walk.part(target, at, count_of(count, walk));
            walk.runner.fill(target, offset, size, encode_element(value, walk.layout(target).type, walk));
        };
    }

    Action copy(const JsonValue& json) {
        json.allow_keys({"copy", "to", "start", "at", "count"}, "a copy");
        const BufferIndex from = buffer(*json.find("copy"));
        const BufferIndex to = buffer(json.need("to", "a copy"));
        const Expression start = expression_or(json, "start", 0, names_);
        const Expression at = expression_or(json, "at", 0, names_);
        return [=, count = optional_expression(json, "count", names_)](StepWalk& walk) {
            const DataType type = walk.layout(from).type;
            if (type != walk.layout(to).type) {
                at.place().fail(fmt::format("'{}' is {} and '{}' is {}, and a copy converts nothing: use a kernel",
                                            walk.name_of(from), type.name(), walk.name_of(to),
                                            walk.layout(to).type.name()));
            }
            const auto [offset, size] = walk.part(from, start, count_of(count, walk));
            walk.runner.copy(from, offset, to, walk.part(to, at, size / type.size()).first, size);
        };
    }

    Names& names_;
    StepsDefinition result_;
};

}  // namespace

StepsDefinition read_steps(const JsonValue& job, Names& names) {
    names.in_steps = true;
    StepsDefinition steps = StepReader(names).read(job);
    names.in_steps = false;
    return steps;
}

void run_steps(const Instance& instance, StepRunner& runner) {
    StepWalk(instance, runner).take(instance.definition().steps.steps);
}

}  // namespace pdlb::io
