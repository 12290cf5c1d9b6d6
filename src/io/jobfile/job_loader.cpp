#include "io/jobfile/job_loader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/formats/array_file.hpp"
#include "io/formats/container_file.hpp"
#include "io/jobfile/buffer_opener.hpp"
#include "io/jobfile/command_words.hpp"
#include "io/jobfile/encoding.hpp"
#include "io/jobfile/job_programs.hpp"
#include "io/jobfile/job_reader.hpp"
#include "io/jobfile/limits.hpp"
#include "io/jobfile/variants.hpp"
#include "support/text.hpp"

namespace pdlb::io {
namespace {

std::string made_up_name(const JobDefinition& definition, const std::vector<NamedValue>& bindings) {
    std::string name = definition.name_stem;
    for (const auto& [parameter, value] : bindings) {
        if (!definition.each.empty() && (parameter == "stem" || parameter == "dir")) continue;
        const bool is_column = definition.table && std::ranges::count(definition.table->cases.names, parameter) > 0;
        if (!is_column || parameter == row_parameter) name += "-" + format_value(value);
    }
    const std::size_t line = definition.place.document->stream_line;
    return line > 0 ? fmt::format("{}@{}", name, line) : name;
}

class JobFileLoader {
public:
    JobFileLoader(JobFile& file, const JobNames& earlier, LoadNotes& notes)
        : file_(file),
          document_(*file.documents->open(file.path)),
          reader_(file.documents, file.options.settings),
          programs_(*file.documents),
          added_{file.entries, earlier, document_},
          claims_(notes.claims),
          parameter_names_(notes.parameter_names) {}

    void load() {
        for (const Place start : reader_.jobs_in(document_)) add_jobs(reader_.read(start));
        name_jobs(added_);
        for (const auto& [path, document] : file_.documents->files()) {
            if (document->stream_line == 0) claims_.add_definition(document->path);
        }
        for (auto& [input, readers] : linking_)
            claims_.add_linked(files_linked_from(input.first, input.second), input.first, std::move(readers));
        claims_.check(file_.entries, file_.options);
        claims_.renumber(link_and_order(added_, reader_));
        claims_.check_order(file_.entries);
    }

private:
    Instance instance_of(const std::shared_ptr<const JobDefinition>& definition, std::span<const NamedValue> bindings) {
        return {definition, bindings, opener_.finder({})};
    }

    void add_jobs(const std::shared_ptr<const JobDefinition>& definition) {
        for (const ParameterDefinition& parameter : definition->parameters) {
            if (!parameter.name.empty()) parameter_names_.insert(parameter.name);
        }
        knows_program_ = false;
        const std::size_t room = max_jobs_in_file - std::min(max_jobs_in_file, file_.entries.size());
        for_each_variant(instance_of(definition, {}), room, [&](std::vector<NamedValue> bindings) {
            const auto index = JobIndex(file_.entries.size());
            JobEntry& entry = file_.entries.emplace_back();
            entry.offset = definition->place.offset;
            entry.documents = file_.documents;
            entry.bindings = std::move(bindings);
            describe(instance_of(definition, entry.bindings), index, entry);
            if (!entry.name.empty()) return;
            entry.name = made_up_name(*definition, entry.bindings);
            added_.made_up.push_back(index);
        });
    }

    /// A job's first error is kept for when its turn comes. The rest of it is still looked at, since even the files of
    /// a job that fails must not be written over.
    template <class Action>
    static void attempt(JobEntry& entry, const Action& action) {
        try {
            action();
        } catch (const Error& error) {
            if (entry.error.empty()) entry.error = error.what();
        }
    }

    /// Works out the little that must be known of a job before any runs.
    void describe(Instance instance, JobIndex index, JobEntry& entry) {
        const JobDefinition& definition = instance.definition();
        attempt(entry, [&] {
            if (definition.name) entry.name = definition.name->expand(instance);
            for (const TextTemplate& after : definition.after)
                added_.afters.push_back({index, after.expand(instance), after.place()});
        });
        for (const BufferDefinition& buffer : definition.buffers) describe_buffer(buffer, instance, index, entry);
        attempt(entry, [&] {
            if (definition.device) {
                entry.device = definition.device->expand(instance);
                check_device_selector(entry.device, definition.device->place());
            }
            if (definition.timeout) {
                entry.timeout_s = double(definition.timeout->evaluate(instance));
                if (!(entry.timeout_s > 0)) definition.timeout->place().fail("a timeout must be above zero seconds");
            }
        });
        if (definition.command) return describe_command(instance, index, entry);
        if (!knows_program_) describe_program(instance, entry);
    }

    void describe_command(Instance& instance, JobIndex index, JobEntry& entry) {
        attempt(entry, [&] {
            instance.check_requirements();
            instance.resolve_all();
        });
        std::shared_ptr<FileCommand> command;
        attempt(entry, [&] { command = std::make_shared<FileCommand>(make_command(instance, file_.folders)); });
        if (!command) return;
        const unsigned copy = ++copies_[command->cache_key];
        command->cache_key = Hasher().add(command->cache_key).add(entry.device).add(copy).digest();
        entry.command = command;

        const CommandDefinition& definition = *instance.definition().command;
        const CommandSpec& spec = command->spec;
        CommandWords words(spec.words);
        if (const auto& each = instance.definition().each; !each.empty())
            words.arguments.push_back(each[0].place().folder() / format_value(entry.bindings.front().value));
        for (const CommandWords::Program& program : words.programs) {
            const std::string path = program.is_first ? finder_.find(program, spec) : "";
            if (!path.empty()) claims_.add_input(path, index, definition.words[0].place());
        }
        // These would be emptied before the command reads them, or replaced after it has.
        const auto claim_if_argument = [&](const std::filesystem::path& written) {
            if (words.has_as_argument(written, spec.folder))
                claims_.add_input(written, index, definition.words[0].place());
        };
        if (definition.out) claim_if_argument(spec.out);
        if (definition.err) claim_if_argument(spec.err);
        std::ranges::for_each(file_.options.other_outputs, claim_if_argument);
        const auto check_file = [&](const std::filesystem::path& path, Place place) {
            attempt(entry, [&] {
                std::error_code ignored;
                if (path.has_filename() && !std::filesystem::is_directory(path, ignored)) return;
                place.fail(fmt::format("{} is a folder, where a file is needed: name its files", path.string()));
            });
        };
        for (std::size_t input = 0; input < command->inputs.size(); ++input) {
            const Place place = (input < definition.inputs.size() ? definition.inputs[input] : *definition.in).place();
            check_file(command->inputs[input], place);
            claims_.add_input(command->inputs[input], index, place);
        }
        for (std::size_t output = 0; output < spec.outputs.size(); ++output)
            check_file(spec.outputs[output], definition.outputs[output].place());
        if (!entry.error.empty()) return;
        for (std::size_t output = 0; output < spec.outputs.size(); ++output)
            claims_.add_output(spec.outputs[output], index, definition.outputs[output].place());
        if (definition.out) claims_.add_stream(spec.out, index, definition.out->place());
        if (definition.err) claims_.add_stream(spec.err, index, definition.err->place());
    }

    /// Kernels are read now, so that an edit during the run does not reach some jobs and miss others.
    void describe_program(const Instance& instance, JobEntry& entry) {
        const ProgramDefinition& program = instance.definition().program;
        const auto mentions_include = [](const std::string& text) { return text.find("include") != std::string::npos; };
        bool may_include = (program.code && mentions_include(program.code->literal())) ||
                           (program.options && mentions_include(program.options->literal()));
        for (const TextTemplate& source : program.sources) {
            attempt(entry, [&] {
                const auto& file = source.place().blame([&] {
                    return file_.documents->open_beside(*source.origin(instance).document, source.expand(instance));
                });
                may_include = may_include || mentions_include(file->text);
            });
        }
        const auto is_literal = std::mem_fn(&TextTemplate::is_literal);
        knows_program_ = entry.error.empty() && std::ranges::all_of(program.sources, is_literal);
        if (!may_include) return;
        try {
            for (const auto& header : programs_.headers_of(instance)) claims_.add_definition(header);
        } catch (const Error&) {
            knows_program_ = false;  // Making the job reports it.
        }
        knows_program_ = knows_program_ && std::ranges::all_of(program.include, is_literal) &&
                         (!program.options || program.options->is_literal());
    }

    void describe_buffer(const BufferDefinition& buffer, const Instance& instance, JobIndex index, JobEntry& entry) {
        const auto add_input = [&](const FileContents* file) {
            if (file == nullptr) return;
            attempt(entry, [&] {
                const auto path = file->path.expand_as_input(instance);
                const ArrayFormat& format = format_named_by(path);
                if (format.picture) entry.reads_picture = true;
                claims_.add_input(path, index, file->path.place());
                if (format.has(ArrayFormat::links)) linking_[{path, dataset_of(*file, instance)}].push_back(index);
            });
        };
        add_input(std::get_if<FileContents>(&buffer.contents));
        if (buffer.expect) add_input(std::get_if<FileContents>(&buffer.expect->expected));
        if (!entry.error.empty()) return;
        attempt(entry, [&] {
            if (const auto* from = std::get_if<FromContents>(&buffer.contents)) {
                added_.froms.push_back({index, from->reference.expand(instance), from->reference.place()});
            }
            if (!buffer.save) return;
            const std::string path = buffer.save->expand(instance);
            if (!buffer.save->is_literal()) buffer.save->place().blame([&] { array_format_of(path); });
            const bool has_datasets = format_named_by(path).has(ArrayFormat::datasets);
            claims_.add_save(file_.options.out / path, index, buffer.name, buffer.save->place(),
                             has_datasets ? saved_dataset(buffer, instance) : "");
        });
    }

    JobFile& file_;
    const Document& document_;
    JobReader reader_;
    BufferOpener opener_;
    JobPrograms programs_;
    ProgramFinder finder_;
    std::map<Digest, unsigned> copies_;  // Of equal commands.
    // The readers of each file and dataset that may lead to other files.
    std::map<std::pair<std::string, std::string>, std::vector<JobIndex>> linking_;
    NewEntries added_;
    PathClaims& claims_;
    std::set<std::string>& parameter_names_;
    bool knows_program_ = false;  // Of all the present definition's jobs.
};

}  // namespace

void append_jobs(JobFile& file, const JobNames& earlier, LoadNotes& notes) {
    JobFileLoader(file, earlier, notes).load();
}

void check_settings(const JobFileOptions& options, const std::set<std::string>& parameter_names,
                    const std::string& file_name) {
    for (const auto& [name, value] : options.settings) {
        if (parameter_names.contains(name)) continue;
        const std::string guess = nearest_name(name, {parameter_names.begin(), parameter_names.end()});
        throw InputError(fmt::format("--set {0}={1}: no job in {2} has a parameter '{0}'{3}", name, value, file_name,
                                     guess.empty() ? "" : ": did you mean '" + guess + "'?"));
    }
}

}  // namespace pdlb::io
