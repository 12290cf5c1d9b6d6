#include "kernel/analysis/analysis_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <locale>
#include <nlohmann/json.hpp>
#include <sstream>

#include "pdlb/error.hpp"

namespace pdlb::kernel {
namespace {

using Json = nlohmann::ordered_json;

/// JSON holds only UTF-8, and a source need not be that.
std::string percent_encoded(std::string_view bytes) {
    std::string text;
    for (const char letter : bytes) {
        const auto code = static_cast<unsigned char>(letter);
        text += code >= 0x80 || letter == '%' ? fmt::format("%{:02x}", code) : std::string(1, letter);
    }
    return text;
}

std::string percent_decoded(std::string_view text) {
    std::string bytes;
    for (std::size_t at = 0; at < text.size(); ++at) {
        auto code = static_cast<unsigned char>(text[at]);
        if (code == '%') {
            const std::string_view digits = text.substr(at + 1, 2);
            std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
            at += 2;
        }
        bytes += static_cast<char>(code);
    }
    return bytes;
}

/// As "multiply 4 7" or "global_id 0": the operation, its number if it has one, and its operands.
std::string write_term(const SymbolicTerm& term) {
    const TermOpTraits& traits = traits_of(term.op);
    std::string text(traits.name);
    if (traits.has_number) text += fmt::format(" {}", term.number);
    for (std::size_t index = 0; index < traits.operands; ++index) text += fmt::format(" {}", term.operands.at(index));
    return text;
}

SymbolicTerm read_term(const std::string& text) {
    std::istringstream words(text);
    words.imbue(std::locale::classic());
    std::string name;
    words >> name;
    for (std::size_t op = 0; op < term_op_count; ++op) {
        SymbolicTerm term{static_cast<TermOp>(op)};
        const TermOpTraits& traits = traits_of(term.op);
        if (traits.name != name) continue;
        if (traits.has_number) words >> term.number;
        for (std::size_t index = 0; index < traits.operands; ++index) words >> term.operands.at(index);
        if (words) return term;
    }
    throw Error(fmt::format("an analysis holds the unknown term '{}'", text));
}

/// As "add 32 0 4 7": the operation, its width, its number and its operands.
std::string write_node(const RangeNode& node) {
    const RangeOpTraits& traits = traits_of(node.op);
    std::string text = fmt::format("{} {} {}", traits.name, node.width, node.number);
    for (std::size_t index = 0; index < traits.operands; ++index) text += fmt::format(" {}", node.operands.at(index));
    return text;
}

RangeNode read_node(std::string_view text, std::size_t count) {
    const std::string_view name = text.substr(0, text.find(' '));
    const char* next = text.data() + name.size();
    const char* const end = text.data() + text.size();
    const auto read = [&](auto& number) {
        const auto [after, error] = std::from_chars(std::min(next + 1, end), end, number);
        next = after;
        return error == std::errc();
    };
    for (std::size_t op = 0; op < range_op_count; ++op) {
        RangeNode node{static_cast<RangeOp>(op)};
        if (traits_of(node.op).name != name) continue;
        const auto reads_operand = [&](RangeId& operand) { return read(operand) && operand < count; };
        if (read(node.width) && node.width >= 1 && node.width <= 64 && read(node.number) &&
            std::ranges::all_of(std::span(node.operands).first(traits_of(node.op).operands), reads_operand))
            return node;
    }
    throw Error(fmt::format("an analysis holds the unknown range '{}'", text));
}

/// Converts between structs and JSON. Each `convert` serves both directions, so that a key is named only once.
class JsonConverter {
public:
    enum class Direction { to_json, from_json };

    explicit JsonConverter(Direction direction) : reads_(direction == Direction::from_json) {}

    template <class Value>
    void convert(Json& json, Value& it) {
        reads_ ? void(json.get_to(it)) : void(json = it);
    }

    template <class Item>
    void convert(Json& json, std::vector<Item>& it) {
        reads_ ? it.resize(json.get_ref<Json::array_t&>().size()) : void(json = Json::array());
        for (std::size_t index = 0; index < it.size(); ++index) convert(json[index], it[index]);
    }

    template <class Value>
    void key(Json& object, std::string_view name, Value& it) {
        convert(reads_ ? object.at(name) : object[name], it);
    }

    /// A key that is left out unless it `is_written`.
    template <class Value>
    void key_if(bool is_written, Json& object, std::string_view name, Value& it) {
        if (reads_ ? object.contains(name) : is_written) key(object, name, it);
    }

    template <class... Values>
    void items(Json& list, Values&... values) {
        std::size_t index = 0;
        (convert(reads_ ? list.at(index++) : list[index++], values), ...);
    }

    template <class Enum>
    void choice(Json& json, Enum& it, std::initializer_list<std::string_view> names) {
        if (!reads_) json = names.begin()[std::size_t(it)];
        const auto found = std::ranges::find(names, json.get_ref<const std::string&>());
        if (found == names.end()) throw Error(fmt::format("an analysis holds the unknown name {}", json.dump()));
        it = static_cast<Enum>(found - names.begin());
    }

    template <class Value>
    void convert(Json& json, std::optional<Value>& it) {
        if (reads_ && !json.is_null()) it = Value{};
        if (it) convert(json, *it);
    }

    template <class First, class Second>
    void convert(Json& json, std::pair<First, Second>& it) {
        items(json, it.first, it.second);
    }

    template <class Value>
    void convert(Json& json, std::map<std::string, Value>& it) {
        for (const auto& member : json.items()) it[percent_decoded(member.key())];
        for (auto& [name, value] : it) key(json, percent_encoded(name), value);
    }

    void convert(Json& json, DataType& it) {
        if (!reads_) json = it.name();
        const std::optional<DataType> type = DataType::parse(json.get<std::string>());
        if (!type) throw Error(fmt::format("an analysis holds the unknown type {}", json.dump()));
        it = *type;
    }

    void convert(Json& json, Scalar& it) {
        DataType type{it};
        convert(json, type);
        it = type.scalar;
    }

    void convert(Json& json, LaunchValue::Kind& it) { choice(json, it, {"constant", "argument", "global_size"}); }
    void convert(Json& json, MemoryAccess::Kind& it) { choice(json, it, {"load", "store", "atomic"}); }
    void convert(Json& json, Parameter::Kind& it) {
        choice(json, it, {"value", "global", "constant", "local", "image", "sampler"});
    }
    void convert(Json& json, LaunchValue& it) { items(json, it.kind, it.number); }
    void convert(Json& json, KernelPlace& it) { items(json, it.name, it.after_parameters, it.in_body); }

    void convert(Json& json, DenseStore& it) {
        key(json, "row", it.row);
        key(json, "bounds", it.bounds);
    }

    void convert(Json& json, Field& it) {
        key(json, "name", it.name);
        key(json, "offset", it.offset);
        key(json, "type", it.type);
        key(json, "count", it.count);
        key(json, "is_used", it.is_used);
        key(json, "is_opaque", it.is_opaque);
    }

    void convert(Json& json, Parameter& it) {
        key(json, "name", it.name);
        key(json, "kind", it.kind);
        key(json, "declared_type", it.type_name);
        key(json, "declaration", it.declaration);
        key(json, "type", it.type);
        key(json, "size", it.size);
        key(json, "may_write", it.may_write);
        key_if(!it.fields.empty(), json, "fields", it.fields);
        key_if(!it.channel_types.empty(), json, "channel_types", it.channel_types);
        key_if(it.dense_store.has_value(), json, "dense_store", it.dense_store);
    }

    void convert(Json& json, MemoryAccess& it) {
        key(json, "kind", it.kind);
        key(json, "address", it.address);
        key(json, "bytes", it.bytes);
        key(json, "parameter", it.parameter);
    }

    void convert(Json& json, WorkBlock& it) {
        key(json, "weight", it.weight);
        for (std::size_t cost = 0; cost < work_kind_names.size(); ++cost)
            key_if(it.costs.counts[cost] != 0, json, work_kind_names[cost], it.costs.counts[cost]);
        key(json, "accesses", it.accesses);
    }

    void convert(Json& json, WorkLoop& it) {
        if (loop_depth_++ > variable::max_loop_depth) throw Error("an analysis nests its loops too deeply");
        key(json, "weight", it.weight);
        key(json, "passes", it.passes);
        key(json, "chained_ops", it.chained_ops);
        key(json, "counts_in_floats", it.counts_in_floats);
        key(json, "blocks", it.blocks);
        key(json, "loops", it.loops);
        --loop_depth_;
    }

    void convert(Json& json, WorkModel& it) {
        key(json, "local_bytes", it.local_bytes);
        std::vector<std::string> terms(it.terms.size());
        for (TermId id = 0; id < terms.size(); ++id) terms[id] = write_term(it.terms[id]);
        key(json, "terms", terms);
        for (std::size_t id = it.terms.size(); id < terms.size(); ++id) it.terms.add(read_term(terms[id]));
        if (reads_ && terms.empty()) return;
        key(json, "body", it.body);
        it.body.for_each_term([&](TermId id) {
            if (reads_ && id >= terms.size()) throw Error(fmt::format("an analysis names term {}, which it lacks", id));
        });
    }

    void convert(Json& json, BoundedAccess& it) { items(json, it.site, it.reached, it.offset, it.bytes, it.size); }

    void convert(Json& json, BoundsModel& it) {
        std::vector<std::string> nodes(it.nodes.size());
        std::ranges::transform(it.nodes, nodes.begin(), write_node);
        key(json, "ranges", nodes);
        for (std::size_t id = it.nodes.size(); id < nodes.size(); ++id)
            it.nodes.push_back(read_node(nodes[id], nodes.size()));
        key(json, "accesses", it.accesses);
        for (const BoundedAccess& access : it.accesses) {
            if (std::max({access.reached, access.offset, access.bytes, access.size}) >= nodes.size())
                throw Error("an analysis names a range that it lacks");
        }
    }

    void convert(Json& json, GuardSite& it) { items(json, it.place, it.writes, it.bytes); }
    void convert(Json& json, GuardedObject& it) { items(json, it.description, it.element_bytes); }

    void convert(Json& json, GuardedKernel& it) {
        std::string text = percent_encoded(it.text);
        key(json, "text", text);
        it.text = percent_decoded(text);
        key(json, "sites", it.sites);
        key(json, "objects", it.objects);
        key(json, "sink_bytes", it.sink_bytes);
        key(json, "private_bytes", it.private_bytes);
        key(json, "bounds", it.bounds);
    }

    void convert(Json& json, TuningFacts& it) {
        key(json, "is_order_free", it.is_order_free);
        key(json, "may_restrict", it.may_restrict);
        key(json, "is_bound_by_aliasing", it.is_bound_by_aliasing);
        key(json, "has_loops", it.has_loops);
        key(json, "short_loops", it.short_loops);
        key(json, "specializable", it.specializable);
        key(json, "has_floats", it.rounding.has_floats);
        key(json, "has_loose_products", it.rounding.has_loose_products);
        key(json, "has_latent_constants", it.rounding.has_latent_constants);
        key(json, "has_approximations", it.rounding.has_approximations);
    }

    void convert(Json& json, KernelAnalysis& it) {
        for (std::size_t index = 0; index < static_feature_names.size(); ++index)
            key(json["features"], static_feature_names[index], it.features.counts[index]);
        key(json, "parameters", it.signature.parameters);
        key(json, "alignment", it.signature.alignment);
        key(json, "may_be_misaligned", it.signature.may_be_misaligned);
        key(json, "private_bytes", it.signature.private_bytes);
        key(json, "uses_double", it.signature.uses_double);
        key(json, "sees_group", it.signature.sees_group);
        key(json, "required_local", it.signature.required_local);
        key(json, "work_item_functions", it.signature.work_item_functions);
        key(json, "is_callable", it.signature.is_callable);
        key(json, "place", it.signature.place);
        key(json, "work", it.work);
        key(json, "bounds", it.bounds);
        key(json, "tuning", it.tuning);
        key_if(it.restricted_work.has_value(), json, "restricted_work", it.restricted_work);
    }

    /// An object, by the kernels' names.
    void convert(Json& json, std::vector<KernelAnalysis>& it) {
        if (!reads_) json = Json::object();
        for (const auto& member : json.items()) it.push_back({{member.key()}});
        for (KernelAnalysis& kernel : it) key(json, kernel.signature.name, kernel);
    }

    void convert(Json& json, ProgramAnalysis& it) {
        int version = analysis_version;
        key(json, "version", version);
        if (version != analysis_version)
            throw Error(fmt::format("an analysis has version {}, not {}", version, analysis_version));
        key(json, "kernels", it.kernels);
        key(json, "device_macros", it.unknown_macros);
        key(json, "is_proof", it.is_proof);
        key(json, "has_variables", it.has_variables);
        key(json, "variable_users", it.variable_users);
        key_if(!it.header_paths.empty(), json, "header_paths", it.header_paths);
        std::optional<std::string> text = it.text ? std::optional(percent_encoded(*it.text)) : std::nullopt;
        key_if(text.has_value(), json, "text", text);
        if (text) it.text = percent_decoded(*text);
        key_if(it.guarded.has_value(), json, "guarded", it.guarded);
        key_if(!it.error.empty(), json, "error", it.error);
    }

    void convert(Json& json, ProgramSource& it) {
        items(json, it.name, it.text, it.options, it.search_folders, it.header_texts);
    }

    void convert(Json& json, KernelRewrite& it) { items(json, it.kernel, it.axis, it.factor, it.is_in_phases); }
    void convert(Json& json, BatchEntry& it) { items(json, it.program, it.macros, it.rewrite); }

private:
    const bool reads_;
    std::size_t loop_depth_ = 0;
};

template <class Value>
Json json_of(Value value) {
    Json json;
    JsonConverter(JsonConverter::Direction::to_json).convert(json, value);
    return json;
}

template <class Value>
Value value_of(Json json) {
    Value value;
    JsonConverter(JsonConverter::Direction::from_json).convert(json, value);
    return value;
}

}  // namespace

std::string analysis_to_json(const ProgramAnalysis& analysis, JsonLayout layout) {
    return json_of(analysis).dump(layout == JsonLayout::indented ? 2 : -1, ' ', false, Json::error_handler_t::replace);
}

ProgramAnalysis analysis_from_json(std::string_view text) {
    try {
        return value_of<ProgramAnalysis>(Json::parse(text));
    } catch (const Json::exception& error) {
        throw Error(fmt::format("an analysis is damaged: {}", error.what()));
    }
}

std::string batch_greeting() {
    return fmt::format("pdlb-features batch {}", analysis_revision);
}

std::string batch_to_text(std::span<const AnalysisRequest> requests) {
    Batch batch;
    for (const auto& [program, macros, rewrite] : requests) batch.push_back({*program, macros, rewrite});
    std::string text;
    Json::to_cbor(json_of(std::move(batch)), text);
    return text;
}

Batch batch_from_text(std::string_view text) {
    try {
        return value_of<Batch>(Json::from_cbor(text));
    } catch (const Json::exception&) {
        throw InputError("the input is not a batch of programs: --batch is for libpdlb's own use");
    }
}

}  // namespace pdlb::kernel
