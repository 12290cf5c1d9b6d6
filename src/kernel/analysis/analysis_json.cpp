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

constexpr std::array<std::string_view, 6> parameter_kind_names{"value", "global", "constant",
                                                               "local", "image",  "sampler"};
constexpr std::array<std::string_view, 3> access_kind_names{"load", "store", "atomic"};
constexpr std::array<std::string_view, 3> launch_value_names{"constant", "argument", "global_size"};

template <class Enum>
Enum enum_named(std::span<const std::string_view> names, const Json& name) {
    const auto found = std::ranges::find(names, name.get_ref<const std::string&>());
    if (found == names.end()) throw Error(fmt::format("an analysis holds the unknown name {}", name.dump()));
    return static_cast<Enum>(found - names.begin());
}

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

Json write_launch_value(const LaunchValue& value) {
    return {launch_value_names.at(std::size_t(value.kind)), value.number};
}

LaunchValue read_launch_value(const Json& json) {
    return {enum_named<LaunchValue::Kind>(launch_value_names, json.at(0)), json.at(1)};
}

Json write_parameter(const Parameter& parameter) {
    Json json{{"name", parameter.name},
              {"kind", parameter_kind_names.at(std::size_t(parameter.kind))},
              {"declared_type", parameter.type_name},
              {"declaration", parameter.declaration},
              {"type", parameter.type ? Json(parameter.type->name()) : Json()},
              {"size", parameter.size},
              {"may_write", parameter.may_write}};
    for (const Field& field : parameter.fields) {
        json["fields"].push_back({{"name", field.name},
                                  {"offset", field.offset},
                                  {"type", field.type.name()},
                                  {"count", field.count},
                                  {"is_used", field.is_used},
                                  {"is_opaque", field.is_opaque}});
    }
    for (const Scalar type : parameter.channel_types) json["channel_types"].push_back(DataType{type}.name());
    if (parameter.dense_store) {
        Json bounds = Json::array();
        for (const auto& [dimension, bound] : parameter.dense_store->bounds)
            bounds.push_back({dimension, write_launch_value(bound)});
        json["dense_store"] = {{"row", write_launch_value(parameter.dense_store->row)}, {"bounds", std::move(bounds)}};
    }
    return json;
}

DataType read_type(const Json& name) {
    const std::optional<DataType> type = DataType::parse(name.get<std::string>());
    if (!type) throw Error(fmt::format("an analysis holds the unknown type {}", name.dump()));
    return *type;
}

Parameter read_parameter(const Json& json) {
    const Json& type = json.at("type");
    Parameter parameter{.name = json.at("name"),
                        .kind = enum_named<Parameter::Kind>(parameter_kind_names, json.at("kind")),
                        .type_name = json.at("declared_type"),
                        .type = type.is_null() ? std::nullopt : std::optional(read_type(type)),
                        .size = json.at("size"),
                        .may_write = json.at("may_write"),
                        .declaration = json.at("declaration")};
    for (const Json& field : json.value("fields", Json::array()))
        parameter.fields.push_back({field.at("name"), field.at("offset"), read_type(field.at("type")),
                                    field.at("count"), field.at("is_used"), field.at("is_opaque")});
    for (const Json& name : json.value("channel_types", Json::array()))
        parameter.channel_types.push_back(read_type(name).scalar);
    if (const auto store = json.find("dense_store"); store != json.end()) {
        DenseStore& proof = parameter.dense_store.emplace(DenseStore{read_launch_value(store->at("row"))});
        for (const Json& bound : store->at("bounds"))
            proof.bounds.emplace_back(bound.at(0), read_launch_value(bound.at(1)));
    }
    return parameter;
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

TermId read_term_id(const Json& json, const TermTable& terms) {
    const TermId id = json;
    if (id >= terms.size()) throw Error(fmt::format("an analysis names term {}, which it lacks", id));
    return id;
}

Json write_block(const WorkBlock& block) {
    Json json{{"weight", block.weight}};
    for (std::size_t cost = 0; cost < work_kind_names.size(); ++cost) {
        if (block.costs.counts[cost] != 0) json[std::string(work_kind_names[cost])] = block.costs.counts[cost];
    }
    Json& accesses = json["accesses"] = Json::array();
    for (const MemoryAccess& access : block.accesses) {
        accesses.push_back({{"kind", access_kind_names.at(std::size_t(access.kind))},
                            {"address", access.address},
                            {"bytes", access.bytes},
                            {"parameter", access.parameter ? Json(*access.parameter) : Json()}});
    }
    return json;
}

WorkBlock read_block(const Json& json, const TermTable& terms) {
    WorkBlock block{read_term_id(json.at("weight"), terms)};
    for (std::size_t cost = 0; cost < work_kind_names.size(); ++cost) {
        block.costs.counts[cost] = json.value(std::string(work_kind_names[cost]), 0.0);
    }
    for (const Json& access : json.at("accesses")) {
        const Json& parameter = access.at("parameter");
        block.accesses.push_back({enum_named<MemoryAccess::Kind>(access_kind_names, access.at("kind")),
                                  read_term_id(access.at("address"), terms), access.at("bytes"),
                                  parameter.is_null() ? std::nullopt : std::optional(parameter.get<std::size_t>())});
    }
    return block;
}

Json write_loop(const WorkLoop& loop) {
    Json blocks = Json::array();
    Json loops = Json::array();
    for (const WorkBlock& block : loop.blocks) blocks.push_back(write_block(block));
    for (const WorkLoop& inner : loop.loops) loops.push_back(write_loop(inner));
    return {{"weight", loop.weight},           {"passes", loop.passes},
            {"chained_ops", loop.chained_ops}, {"counts_in_floats", loop.counts_in_floats},
            {"blocks", std::move(blocks)},     {"loops", std::move(loops)}};
}

WorkLoop read_loop(const Json& json, const TermTable& terms, std::size_t depth) {
    if (depth > variable::max_loop_depth) throw Error("an analysis nests its loops too deeply");
    WorkLoop loop{read_term_id(json.at("weight"), terms), read_term_id(json.at("passes"), terms),
                  json.at("chained_ops"), json.value("counts_in_floats", false)};
    for (const Json& block : json.at("blocks")) loop.blocks.push_back(read_block(block, terms));
    for (const Json& inner : json.at("loops")) loop.loops.push_back(read_loop(inner, terms, depth + 1));
    return loop;
}

Json write_work(const WorkModel& work) {
    Json terms = Json::array();
    for (TermId id = 0; id < work.terms.size(); ++id) terms.push_back(write_term(work.terms[id]));
    return {{"local_bytes", work.local_bytes}, {"terms", std::move(terms)}, {"body", write_loop(work.body)}};
}

WorkModel read_work(const Json& json) {
    WorkModel work{.local_bytes = json.at("local_bytes")};
    for (const Json& term : json.at("terms")) work.terms.add(read_term(term));
    if (work.terms.size() > 0) work.body = read_loop(json.at("body"), work.terms, 0);
    return work;
}

Json write_kernel(const KernelAnalysis& kernel) {
    Json features;
    for (std::size_t index = 0; index < static_feature_names.size(); ++index) {
        features[std::string(static_feature_names[index])] = kernel.features.counts[index];
    }
    Json parameters = Json::array();
    for (const Parameter& parameter : kernel.signature.parameters) parameters.push_back(write_parameter(parameter));
    const auto& functions = kernel.signature.work_item_functions;
    const auto& place = kernel.signature.place;
    return {{"features", features},
            {"parameters", parameters},
            {"alignment", kernel.signature.alignment},
            {"private_bytes", kernel.signature.private_bytes},
            {"uses_double", kernel.signature.uses_double},
            {"sees_group", kernel.signature.sees_group},
            {"required_local", kernel.signature.required_local},
            {"work_item_functions", functions ? Json(*functions) : Json()},
            {"is_callable", kernel.signature.is_callable},
            {"place", place ? Json{place->name, place->after_parameters, place->in_body} : Json()},
            {"work", write_work(kernel.work)}};
}

KernelAnalysis read_kernel(const std::string& name, const Json& json) {
    KernelAnalysis kernel{.work = read_work(json.at("work"))};
    for (std::size_t index = 0; index < static_feature_names.size(); ++index) {
        kernel.features.counts[index] = json.at("features").at(std::string(static_feature_names[index]));
    }
    kernel.signature = {.name = name,
                        .alignment = json.at("alignment"),
                        .private_bytes = json.at("private_bytes"),
                        .uses_double = json.at("uses_double"),
                        .sees_group = json.at("sees_group"),
                        .required_local = json.at("required_local"),
                        .is_callable = json.at("is_callable")};
    if (const Json& functions = json.at("work_item_functions"); !functions.is_null())
        kernel.signature.work_item_functions = functions.get<std::vector<std::string>>();
    if (const Json& place = json.at("place"); !place.is_null())
        kernel.signature.place = KernelPlace{place.at(0), place.at(1), place.at(2)};
    for (const Json& parameter : json.at("parameters"))
        kernel.signature.parameters.push_back(read_parameter(parameter));
    return kernel;
}

}  // namespace

std::string analysis_to_json(const ProgramAnalysis& analysis, JsonLayout layout) {
    Json json{{"version", analysis_version},
              {"kernels", Json::object()},
              {"device_macros", analysis.unknown_macros},
              {"is_proof", analysis.is_proof},
              {"has_variables", analysis.has_variables},
              {"variable_users", analysis.variable_users}};
    for (const auto& [path, changed_ns] : analysis.header_paths)
        json["header_paths"][percent_encoded(path)] = changed_ns;
    if (analysis.text) json["text"] = percent_encoded(*analysis.text);
    for (const KernelAnalysis& kernel : analysis.kernels) json["kernels"][kernel.signature.name] = write_kernel(kernel);
    if (!analysis.error.empty()) json["error"] = analysis.error;
    return json.dump(layout == JsonLayout::indented ? 2 : -1, ' ', false, Json::error_handler_t::replace);
}

ProgramAnalysis analysis_from_json(std::string_view text) {
    try {
        const Json json = Json::parse(text);
        if (json.at("version") != analysis_version) {
            throw Error(fmt::format("an analysis has version {}, not {}", json.at("version").dump(), analysis_version));
        }
        ProgramAnalysis analysis{.error = json.value("error", ""),
                                 .unknown_macros = json.at("device_macros"),
                                 .is_proof = json.at("is_proof"),
                                 .has_variables = json.at("has_variables"),
                                 .variable_users = json.value("variable_users", std::vector<std::string>())};
        for (const auto& [path, changed_ns] : json.value("header_paths", HeaderPaths()))
            analysis.header_paths[percent_decoded(path)] = changed_ns;
        if (json.contains("text")) analysis.text = percent_decoded(json.at("text").get_ref<const std::string&>());
        for (const auto& [name, kernel] : json.at("kernels").items())
            analysis.kernels.push_back(read_kernel(name, kernel));
        return analysis;
    } catch (const Json::exception& error) {
        throw Error(fmt::format("an analysis is damaged: {}", error.what()));
    }
}

}  // namespace pdlb::kernel
