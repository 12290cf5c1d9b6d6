#include "io/jobfile/definition.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <map>

#include "io/formats/value.hpp"
#include "io/jobfile/limits.hpp"
#include "support/text.hpp"

namespace pdlb::io {
namespace {

const std::vector<JsonValue>& members_of(const JsonValue& job, std::string_view key) {
    static const std::vector<JsonValue> none;
    const JsonValue* object = job.find(key);
    return object != nullptr ? object->as_object() : none;
}

class DefinitionReader {
public:
    DefinitionReader(const JsonValue& job, const std::vector<JsonValue>& settings) : job_(job), settings_(settings) {}

    JobDefinition read(Documents& documents) {
        job_.allow_keys({"name",   "source", "code",    "defines", "include", "options", "use",     "params",  "sweep",
                         "table",  "each",   "require", "buffers", "steps",   "after",   "device",  "timeout", "kernel",
                         "global", "local",  "offset",  "args",    "split",   "tune",    "command", "cwd",     "env",
                         "stdin",  "stdout", "stderr",  "inputs",  "outputs", "retries", "route"},
                        "a job");
        result_.place = job_.place;
        if (job_.find("table") != nullptr) result_.table = read_table(job_, settings_, documents);
        try {
            read_parts();
        } catch (const PlacedError& error) {
            if (!result_.table || std::string_view(error.what()).find(" name '") == std::string_view::npos) throw;
            throw error.adding(". " + describe_columns());
        }
        refuse_misspelt_parameters();
        if (result_.table) refuse_unused_table();
        if (result_.table) keep_identifier_columns(result_.table->cases);
        keep_identifier_settings();
        drop_unmentioned_settings();
        return std::move(result_);
    }

private:
    void read_parts() {
        declare_names();
        for (std::uint32_t index = 0; index < sources_.size(); ++index) read_parameter(index);
        result_.command = read_command(job_, names_);
        read_buffers();
        for (const auto& [symbol, needs] : needs_) measure_chain(symbol);
        for (std::uint32_t index = 0; index < sources_.size(); ++index) mark_if_floating(index);
        read_program();
        if (!result_.command) result_.steps = read_steps(job_, names_);
        if (result_.steps.launch_steps > 0 && result_.program.sources.empty() && !result_.program.code) {
            job_.place.fail(R"(the job has no program: give it "source", a .cl file, or "code")");
        }
        read_placement();
        for (const Symbol symbol : names_.mentions()) {
            if (symbol.kind == Symbol::Kind::file) result_.counted_buffers.insert(symbol.index);
        }
    }

    /// Where a parameter's value may come from. The last that is present wins.
    struct ParameterSources {
        const JsonValue* params = nullptr;
        bool each = false;
        const Value* cell = nullptr;  // In the table's first row.
        const JsonValue* sweep = nullptr;
        const JsonValue* setting = nullptr;
        bool is_marked = false;  // By mark_if_floating.
    };

    ParameterSources& declare_parameter(const std::string& name, Place place) {
        const auto known = names_.find(name);
        if (known && known->kind == Symbol::Kind::parameter) return sources_[known->index];
        names_.declare(name, {Symbol::Kind::parameter, std::uint32_t(sources_.size())}, place);
        result_.parameters.push_back({name, place});
        return sources_.emplace_back();
    }

    void declare_columns(const TableDefinition& table) {
        static const Value first_row = Number(1);
        declare_parameter(std::string(row_parameter), table.place).cell = &first_row;
        for (std::size_t column = 0; column < table.cases.names.size(); ++column) {
            const std::string& name = table.cases.names[column];
            ParameterSources& sources = declare_parameter(name, table.place);
            if (sources.each || (job_.find("sweep") != nullptr && job_.find("sweep")->find(name) != nullptr)) {
                table.place.fail(fmt::format(R"('{}' is a column of {}, and "{}" gives it too: rename one)", name,
                                             table.name, sources.each ? "each" : "sweep"));
            }
            sources.cell = &table.cases.values[column];
        }
    }

    void declare_names() {
        std::uint32_t buffers = 0;
        for (const JsonValue& json : members_of(job_, "buffers")) {
            names_.declare(json.key, {Symbol::Kind::buffer, buffers++}, json.key_place());
        }
        for (const JsonValue& json : members_of(job_, "params"))
            declare_parameter(json.key, json.key_place()).params = &json;
        if (const JsonValue* each = job_.find("each")) {
            for (const auto name : each_parameters) declare_parameter(std::string(name), each->place).each = true;
        }
        if (result_.table) declare_columns(*result_.table);
        for (const JsonValue& json : members_of(job_, "sweep"))
            declare_parameter(json.key, json.key_place()).sweep = &json;
        declared_parameters_ = sources_.size();
        for (const JsonValue& json : settings_) {
            const auto known = names_.find(json.key);
            if (!known || known->kind == Symbol::Kind::parameter)
                declare_parameter(json.key, json.place).setting = &json;
        }
    }

    ValueDefinition read_value(const JsonValue& json) {
        if (json.is(JsonValue::Kind::object)) {
            json.allow_keys({"text"}, "a parameter");
            return TextTemplate(json.need("text", "a parameter in braces"), names_);
        }
        try {
            return Expression(json, names_);
        } catch (const PlacedError& error) {
            if (!json.is(JsonValue::Kind::text) || json.text.find_first_of("+*(") != std::string::npos) throw;
            throw error.adding(fmt::format(R"(. If it is meant as text, write {{"text": "{}"}})", json.text));
        }
    }

    /// A setting is text if the parameter is. One that the job does not declare is text unless it is a number.
    ValueDefinition read_setting(const ParameterSources& sources) {
        const JsonValue& setting = *sources.setting;
        const JsonValue* replaced = sources.params;
        if (sources.sweep != nullptr) {
            const bool listed = sources.sweep->is(JsonValue::Kind::list) && !sources.sweep->items.empty();
            replaced = listed ? sources.sweep->items.data() : &setting;
        }
        const bool is_number = sources.cell != nullptr ? number_in(*sources.cell).has_value()
                                                       : replaced != nullptr && !replaced->is(JsonValue::Kind::object);
        if (is_number) return Expression(setting, names_);
        try {
            Names none;
            if (sources.cell == nullptr && replaced == nullptr && !sources.each) return Expression(setting, none);
        } catch (const PlacedError&) {
            // It is no number.
        }
        return TextTemplate(setting.text, setting.place);
    }

    void read_axis(std::uint32_t parameter, const JsonValue& json) {
        SweepAxis& axis = result_.sweep.emplace_back(SweepAxis{parameter, json.place});
        if (!json.is(JsonValue::Kind::object) || json.find("text") != nullptr) {
            for (const JsonValue& item : json.one_or_many()) axis.list.push_back(read_value(item));
            return;
        }
        json.allow_keys({"from", "to", "step"}, "a range");
        axis.range = {expression_or(json, "from", 0, names_), Expression(json.need("to", "a range"), names_),
                      expression_or(json, "step", 1, names_)};
    }

    void read_parameter(std::uint32_t index) {
        const ParameterSources& sources = sources_[index];
        ParameterDefinition& parameter = result_.parameters[index];
        const auto earlier_mentions = std::ssize(names_.mentions());
        parameter.is_set = sources.setting != nullptr;
        if (parameter.is_set) {
            parameter.value = read_setting(sources);
        } else if (sources.sweep != nullptr) {
            read_axis(index, *sources.sweep);
        } else if (!sources.each && sources.cell == nullptr) {
            parameter.value = read_value(*sources.params);
        }
        needs_[{Symbol::Kind::parameter, index}].assign(names_.mentions().begin() + earlier_mentions,
                                                        names_.mentions().end());
    }

    void read_buffers() {
        std::size_t from_others = 0;
        for (const JsonValue& json : members_of(job_, "buffers")) {
            const Symbol symbol{Symbol::Kind::buffer, std::uint32_t(result_.buffers.size())};
            BufferDefinition& buffer = result_.buffers.emplace_back(
                read_buffer(json, names_, needs_[symbol], needs_[{Symbol::Kind::file, symbol.index}]));
            if (auto* from = std::get_if<FromContents>(&buffer.contents)) from->number = from_others++;
        }
    }

    std::pair<std::string, Place> declaration_of(Symbol symbol) const {
        if (symbol.kind != Symbol::Kind::parameter) {
            return {result_.buffers[symbol.index].name, result_.buffers[symbol.index].place};
        }
        return {result_.parameters[symbol.index].name, result_.parameters[symbol.index].place};
    }

    /// The longest chain of names that `symbol` needs. Refuses cycles, and chains that would exhaust the stack.
    std::size_t measure_chain(Symbol symbol) {
        if (needs_.at(symbol).empty()) return 1;
        if (const auto known = chain_lengths_.find(symbol); known != chain_lengths_.end()) return known->second;
        if (const auto start = std::ranges::find(chain_, symbol); start != chain_.end()) {
            std::string cycle;
            for (const Symbol link : std::span(start, chain_.end())) cycle += declaration_of(link).first + " -> ";
            const auto [name, place] = declaration_of(symbol);
            std::string fix = "give one of them a number";
            for (const Symbol link : std::span(start, chain_.end())) {
                if (link.kind != Symbol::Kind::buffer) continue;
                const BufferDefinition& buffer = result_.buffers[link.index];
                const auto* file = std::get_if<FileContents>(&buffer.contents);
                if (file != nullptr && file->slice) fix = "for the frames in its file, use " + buffer.name + ".frames";
            }
            place.fail(fmt::format("'{0}' depends on itself, in the cycle {1}{0}: {2}", name, cycle, fix));
        }
        chain_.push_back(symbol);
        std::size_t length = chain_.size() > max_parameter_chain ? chain_.size() : 0;
        for (const Symbol need : needs_.at(symbol)) {
            if (length <= max_parameter_chain) length = std::max(length, measure_chain(need) + 1);
        }
        if (length > max_parameter_chain) {
            declaration_of(symbol).second.fail(
                fmt::format("parameters depend on each other in a chain past the limit of {}", max_parameter_chain));
        }
        chain_.pop_back();
        return chain_lengths_[symbol] = length;
    }

    /// All of a sweep or a column is floating if one value is, since a spreadsheet saves 0.5 and 2.0 as 0.5 and 2.
    bool mark_if_floating(std::uint32_t index) {
        ParameterDefinition& parameter = result_.parameters[index];
        if (std::exchange(sources_[index].is_marked, true)) return parameter.is_floating;
        const auto is_floating = [&](const ValueDefinition& value) {
            const auto* expression = std::get_if<Expression>(&value);
            return expression != nullptr &&
                   expression->is_floating([&](Symbol name) { return mark_if_floating(name.index); });
        };
        // So is a setting, if what it replaces is.
        for (const JsonValue* replaced : {sources_[index].params, sources_[index].sweep}) {
            const auto has_point = [](const JsonValue& json) {
                return json.is(JsonValue::Kind::number) && is_floating_literal(json.text);
            };
            if (parameter.is_set && replaced != nullptr && std::ranges::any_of(replaced->one_or_many(), has_point))
                return parameter.is_floating = std::holds_alternative<Expression>(*parameter.value);
        }
        if (parameter.value) return parameter.is_floating = is_floating(*parameter.value);
        if (const auto axis = std::ranges::find(result_.sweep, index, &SweepAxis::parameter);
            axis != result_.sweep.end()) {
            return parameter.is_floating = axis->range.empty()
                                               ? std::ranges::any_of(axis->list, is_floating)
                                               : is_floating(axis->range[0]) || is_floating(axis->range[2]);
        }
        if (!result_.table) return false;
        const ParameterTable& cases = result_.table->cases;
        const auto column = std::size_t(std::ranges::find(cases.names, parameter.name) - cases.names.begin());
        if (column == cases.names.size()) return false;
        for (std::size_t cell = column; cell < cases.values.size(); cell += cases.names.size()) {
            if (number_in(cases.values[cell]) && is_floating_literal(format_value(cases.values[cell])))
                return parameter.is_floating = true;
        }
        return false;
    }

    std::optional<TextTemplate> optional_text(std::string_view key,
                                              TextTemplate::Numbers numbers = TextTemplate::Numbers::as_typed) {
        const JsonValue* json = job_.find(key);
        return json != nullptr ? std::optional(TextTemplate(*json, names_, numbers)) : std::nullopt;
    }

    TextTemplate read_macro(const JsonValue& json) {
        if (json.is(JsonValue::Kind::text)) return {json, names_, TextTemplate::Numbers::literal};
        if (!json.is(JsonValue::Kind::number) && !json.is(JsonValue::Kind::boolean))
            json.fail_as_not("a number or text");
        return {json.text.empty() ? format_number(json.number) : json.text, json.place};  // 2.0 is not 2 to C.
    }

    void read_program() {
        ProgramDefinition& program = result_.program;
        program.sources = read_templates(job_.find("source"), names_);
        program.include = read_templates(job_.find("include"), names_);
        program.options = optional_text("options", TextTemplate::Numbers::literal);
        for (const JsonValue& json : members_of(job_, "defines"))
            program.defines.emplace_back(json.key, read_macro(json));
        if (const JsonValue* code = job_.find("code")) {
            std::vector<std::string> lines;
            for (const JsonValue& line : code->one_or_many()) lines.push_back(line.as_text());
            program.code = TextTemplate(join(lines, "\n"), code->place);
        }
    }

    void read_placement() {
        result_.name = optional_text("name");
        result_.each = read_templates(job_.find("each"), names_);
        if (const JsonValue* each = job_.find("each"); each != nullptr && result_.each.empty()) {
            each->place.fail(R"("each" needs a glob, such as "photos/*.jpg")");
        }
        result_.device = optional_text("device", TextTemplate::Numbers::plain);
        if (result_.device && result_.device->is_literal()) {
            check_device_selector(result_.device->literal(), result_.device->place());
        }
        result_.after = read_templates(job_.find("after"), names_);
        result_.timeout = optional_expression(job_, "timeout", names_);
        if (const JsonValue* tune = job_.find("tune")) result_.tune = tune->as_boolean();
        if (const JsonValue* split = job_.find("split")) result_.split = read_split(*split, names_);
        for (const JsonValue& json : members_of(job_, "require")) {
            const JsonValue condition{.kind = JsonValue::Kind::text, .place = json.key_place(), .text = json.key};
            result_.requirements.emplace_back(Expression(condition, names_), TextTemplate(json, names_));
        }
        const JsonValue* stem = job_.find("use") != nullptr ? job_.find("use") : job_.find("kernel");
        std::string text = stem != nullptr ? stem->text.substr(stem->text.find('#') + 1) : "";
        if (result_.command && stem == nullptr && result_.command->words[0].is_literal())
            text = std::filesystem::path(result_.command->words[0].literal()).filename().string();
        result_.name_stem = text.empty() || text.find('{') != std::string::npos ? "job" : text;
    }

    bool is_mentioned(std::uint32_t parameter) const {
        return std::ranges::count(names_.mentions(), Symbol{Symbol::Kind::parameter, parameter}) > 0;
    }

    /// With "N" for the "n" of a job that is used, every job would silently run at the default size.
    void refuse_misspelt_parameters() const {
        if (job_.find("use") == nullptr && !result_.table) return;
        const auto declared = std::span(result_.parameters).first(declared_parameters_);
        for (std::uint32_t index = 0; index < declared.size(); ++index) {
            const ParameterDefinition& given = declared[index];
            for (const ParameterDefinition& meant : declared.first(index)) {
                const bool is_column =
                    sources_[index].cell != nullptr && sources_[&meant - declared.data()].cell == nullptr;
                if ((meant.place.document == given.place.document && !is_column) ||
                    strcasecmp(meant.name.c_str(), given.name.c_str()) != 0)
                    continue;
                if (is_mentioned(index)) break;
                given.place.fail(
                    fmt::format("nothing uses the parameter '{}': did you mean '{}'?", given.name, meant.name));
            }
        }
    }

    std::string describe_columns() const {
        const TableDefinition& table = *result_.table;
        return fmt::format("The columns of {}, from its line {}, are: {:.400}", table.name, table.cases.header_line,
                           join(table.cases.names));
    }

    /// If its header was misjudged or misspelt, every row would silently run with the values in "params".
    void refuse_unused_table() const {
        const auto is_used = [&](const std::string& name) { return is_mentioned(names_.find(name)->index); };
        if (std::ranges::any_of(result_.table->cases.names, is_used)) return;
        result_.table->place.fail("the job uses no column of its table. " + describe_columns());
    }

    /// A column that is never needed as a number is text if a name or a path has it, or if it has a code such as 2E4.
    void keep_identifier_columns(ParameterTable& cases) const {
        const std::size_t width = cases.names.size();
        for (std::size_t column = 0; column < width; ++column) {
            const Symbol symbol = *names_.find(cases.names[column]);
            if (names_.is_needed_as_number(symbol)) continue;
            const bool is_in_text = is_mentioned(symbol.index);
            bool has_identifier = false;
            for (std::size_t cell = column; cell < cases.values.size() && !has_identifier; cell += width) {
                const auto* spelled = std::get_if<SpelledNumber>(&cases.values[cell]);
                has_identifier =
                    spelled != nullptr && (is_in_text || (spelled->text.find_first_of("DEx") != std::string::npos &&
                                                          spelled->text.find_first_of("+-.") == std::string::npos));
            }
            for (std::size_t cell = column; cell < cases.values.size() && has_identifier; cell += width) {
                cases.values[cell] = format_value(cases.values[cell]);
            }
        }
    }

    /// Likewise, --set day=2024-01-05 is no subtraction, unless the job declares a number or needs one.
    void keep_identifier_settings() {
        for (std::uint32_t index = 0; index < sources_.size(); ++index) {
            const ParameterSources& sources = sources_[index];
            if (sources.setting == nullptr || sources.params != nullptr || sources.sweep != nullptr ||
                !is_mentioned(index) || names_.is_needed_as_number({Symbol::Kind::parameter, index}))
                continue;
            const std::string& text = sources.setting->text;
            const auto number = parse_number(text);
            if (number ? format_number(*number) != text : sources.cell == nullptr)
                result_.parameters[index].value = TextTemplate(text, sources.setting->place);
        }
    }

    /// A setting that this job neither declares nor mentions is meant for another.
    void drop_unmentioned_settings() {
        for (auto index = std::uint32_t(declared_parameters_); index < sources_.size(); ++index) {
            if (!is_mentioned(index)) result_.parameters[index].name.clear();
        }
    }

    const JsonValue& job_;
    const std::vector<JsonValue>& settings_;
    JobDefinition result_;
    Names names_;
    std::vector<ParameterSources> sources_;
    std::size_t declared_parameters_ = 0;
    std::map<Symbol, std::vector<Symbol>> needs_;
    std::map<Symbol, std::size_t> chain_lengths_;
    std::vector<Symbol> chain_;
};

}  // namespace

JobDefinition read_definition(const JsonValue& job, const std::vector<JsonValue>& settings, Documents& documents) {
    return DefinitionReader(job, settings).read(documents);
}

void check_device_selector(const std::string& selector, Place place) {
    const bool has_kind = selector.starts_with("cpu") || selector.starts_with("gpu");
    if (has_kind && selector.find_first_not_of("0123456789", 3) == std::string::npos) return;
    place.fail(
        fmt::format(R"(unknown device "{}": use "cpu", "gpu" or an id from --list-devices, such as "gpu0")", selector));
}

}  // namespace pdlb::io
