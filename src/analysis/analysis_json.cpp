#include "analysis/analysis_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "pdlb/error.hpp"

namespace pdlb::core {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 6> parameter_kind_names{"value", "global", "constant",
                                                               "local", "image",  "sampler"};

template <class Enum>
Enum enum_named(std::span<const std::string_view> names, const Json& name) {
    const auto found = std::ranges::find(names, name.get_ref<const std::string&>());
    if (found == names.end()) throw Error(fmt::format("an analysis holds the unknown name {}", name.dump()));
    return static_cast<Enum>(found - names.begin());
}

Json write_parameter(const Parameter& parameter) {
    return {{"name", parameter.name},
            {"kind", parameter_kind_names.at(std::size_t(parameter.kind))},
            {"declared_type", parameter.type_name},
            {"type", parameter.type ? Json(parameter.type->name()) : Json()},
            {"size", parameter.size},
            {"may_write", parameter.may_write}};
}

Parameter read_parameter(const Json& json) {
    const Json& type = json.at("type");
    return {.name = json.at("name"),
            .kind = enum_named<Parameter::Kind>(parameter_kind_names, json.at("kind")),
            .type_name = json.at("declared_type"),
            .type = type.is_null() ? std::nullopt : DataType::parse(type.get<std::string>()),
            .size = json.at("size"),
            .may_write = json.at("may_write")};
}

Json write_kernel(const KernelAnalysis& kernel) {
    Json features;
    for (std::size_t index = 0; index < static_feature_names.size(); ++index) {
        features[std::string(static_feature_names[index])] = kernel.features.counts[index];
    }
    Json parameters = Json::array();
    for (const Parameter& parameter : kernel.signature.parameters) parameters.push_back(write_parameter(parameter));
    return {{"features", features},
            {"parameters", parameters},
            {"alignment", kernel.signature.alignment},
            {"private_bytes", kernel.signature.private_bytes},
            {"uses_double", kernel.signature.uses_double}};
}

KernelAnalysis read_kernel(const std::string& name, const Json& json) {
    KernelAnalysis kernel;
    for (std::size_t index = 0; index < static_feature_names.size(); ++index) {
        kernel.features.counts[index] = json.at("features").at(std::string(static_feature_names[index]));
    }
    kernel.signature = {.name = name,
                        .alignment = json.at("alignment"),
                        .private_bytes = json.at("private_bytes"),
                        .uses_double = json.at("uses_double")};
    for (const Json& parameter : json.at("parameters"))
        kernel.signature.parameters.push_back(read_parameter(parameter));
    return kernel;
}

}  // namespace

std::string analysis_to_json(const ProgramAnalysis& analysis, JsonLayout layout) {
    Json json{{"version", analysis_version}, {"kernels", Json::object()}};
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
        ProgramAnalysis analysis{.error = json.value("error", "")};
        for (const auto& [name, kernel] : json.at("kernels").items())
            analysis.kernels.push_back(read_kernel(name, kernel));
        return analysis;
    } catch (const Json::exception& error) {
        throw Error(fmt::format("an analysis is damaged: {}", error.what()));
    }
}

}  // namespace pdlb::core
