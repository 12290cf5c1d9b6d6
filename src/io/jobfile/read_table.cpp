#include "io/formats/array_file.hpp"
#include "io/jobfile/definition.hpp"
#include "io/jobfile/instance.hpp"

namespace pdlb::io {
namespace {

/// The columns are among the job's names, so the path is needed before those are known. It may mention only
/// parameters that are given outright.
std::string table_path(const JsonValue& table, const JsonValue& job, const std::vector<JsonValue>& settings) {
    if (table.as_text().find('{') == std::string::npos) return table.text;
    const auto given = std::make_shared<JobDefinition>();
    Names names;
    const auto declare = [&](const JsonValue& json, std::string text) {
        if (names.find(json.key)) return;
        names.declare(json.key, {Symbol::Kind::parameter, std::uint32_t(given->parameters.size())}, json.place);
        given->parameters.push_back({json.key, json.place, TextTemplate(std::move(text), json.place)});
    };
    for (const JsonValue& setting : settings) declare(setting, setting.text);
    if (const JsonValue* params = job.find("params")) {
        for (const JsonValue& json : params->as_object()) {
            const JsonValue* text = json.is(JsonValue::Kind::object) ? json.find("text") : nullptr;
            if (json.is(JsonValue::Kind::number)) declare(json, format_number(json.number));
            if (text != nullptr && text->text.find('{') == std::string::npos) declare(json, text->as_text());
        }
    }
    try {
        return TextTemplate(table, names).expand(Instance(given, {}, {}));
    } catch (const PlacedError& error) {
        throw error.adding(". A table's path may mention only parameters that are plain numbers or text");
    }
}

}  // namespace

TableDefinition read_table(const JsonValue& job, const std::vector<JsonValue>& settings, Documents& documents) {
    const JsonValue& json = *job.find("table");
    const std::string path = table_path(json, job, settings);
    return json.place.blame([&] {
        const std::filesystem::path found = json.place.folder() / path;
        if (!json.place.document->shipped && !documents.files().contains(found.native())) refuse_unless_text(found);
        const Document& file = *documents.open_beside(*json.place.document, path);
        return TableDefinition{path, json.place, parse_parameter_table(file.text, path)};
    });
}

}  // namespace pdlb::io
