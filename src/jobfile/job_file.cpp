#include "jobfile/job_file.hpp"

#include <fmt/core.h>

#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "jobfile/buffer_opener.hpp"
#include "jobfile/entry_links.hpp"
#include "jobfile/job_reader.hpp"
#include "jobfile/limits.hpp"
#include "jobfile/path_claims.hpp"
#include "jobfile/variants.hpp"

namespace pdlb::core {
namespace {

namespace fs = std::filesystem;

std::string made_up_name(const JobDefinition& definition, const std::vector<NamedValue>& bindings) {
    std::string name = definition.name_stem;
    for (const auto& [parameter, value] : bindings) {
        if (!definition.each || (parameter != "stem" && parameter != "dir")) name += "-" + format_value(value);
    }
    return name;
}

class JobFileLoader {
public:
    explicit JobFileLoader(JobFile& file)
        : file_(file),
          document_(*file.documents->open(file.path)),
          reader_(file.documents, file.options.settings),
          links_(file.entries, document_) {}

    void load() {
        for (const Place start : reader_.jobs_in(document_)) add_jobs(reader_.read(start));
        check_settings();
        links_.name_jobs();
        for (const auto& [path, document] : file_.documents->files()) claims_.add_definition(document->path);
        claims_.check(file_.entries, file_.options.other_outputs);
        links_.link_and_order(reader_);
    }

private:
    Instance instance_of(const std::shared_ptr<const JobDefinition>& definition, std::span<const NamedValue> bindings) {
        return {definition, bindings, [this](const BufferDefinition& buffer, const Instance& instance) {
                    return opener_.layout(buffer, instance, {});
                }};
    }

    void add_jobs(const std::shared_ptr<const JobDefinition>& definition) {
        for (const ParameterDefinition& parameter : definition->parameters) {
            if (!parameter.name.empty()) parameter_names_.insert(parameter.name);
        }
        sources_read_for_ = nullptr;
        const Variants variants(instance_of(definition, {}), max_jobs_in_file - file_.entries.size());
        for (std::size_t variant = 0; variant < variants.size(); ++variant) {
            const auto index = JobIndex(file_.entries.size());
            JobEntry& entry = file_.entries.emplace_back();
            entry.offset = definition->place.offset;
            entry.bindings = variants.bindings(variant);
            try {
                describe(instance_of(definition, entry.bindings), index, entry);
            } catch (const Error& error) {
                entry.error = error.what();
            }
            if (!entry.name.empty()) continue;
            entry.name = made_up_name(*definition, entry.bindings);
            links_.mark_name_as_made_up(index);
        }
    }

    /// Works out the little that must be known of a job before any runs.
    void describe(const Instance& instance, JobIndex index, JobEntry& entry) {
        const JobDefinition& definition = instance.definition();
        if (definition.name) entry.name = definition.name->expand(instance);
        for (const TextTemplate& after : definition.after)
            links_.add_after(index, after.expand(instance), after.place());
        for (const BufferDefinition& buffer : definition.buffers) describe_buffer(buffer, instance, index);
        if (definition.device) {
            entry.device = definition.device->expand(instance);
            check_device_selector(entry.device, definition.device->place());
        }
        if (definition.timeout) {
            entry.timeout_s = double(definition.timeout->evaluate(instance));
            if (!(entry.timeout_s > 0)) definition.timeout->place().fail("a timeout must be above zero seconds");
        }
        // Kernels are read now, so that an edit during the run does not reach some jobs and miss others.
        for (const TextTemplate& source : definition.program.sources) {
            if (source.is_literal() && &definition == sources_read_for_) continue;
            source.place().blame(
                [&] { file_.documents->open_beside(*source.place().document, source.expand(instance)); });
        }
        sources_read_for_ = &definition;
    }

    void describe_buffer(const BufferDefinition& buffer, const Instance& instance, JobIndex index) {
        const auto add_input = [&](const FileContents* file) {
            if (file != nullptr) claims_.add_input(file->path.expand_as_input(instance), index, file->path.place());
        };
        add_input(std::get_if<FileContents>(&buffer.contents));
        if (buffer.expect) add_input(std::get_if<FileContents>(&buffer.expect->expected));
        if (const auto* from = std::get_if<FromContents>(&buffer.contents)) {
            links_.add_from(index, from->reference.expand(instance), from->reference.place());
        }
        if (buffer.save) {
            claims_.add_save(file_.options.out / buffer.save->expand(instance), index, buffer.name,
                             buffer.save->place());
        }
    }

    void check_settings() const {
        for (const auto& [name, value] : file_.options.settings) {
            if (parameter_names_.contains(name)) continue;
            const std::string guess = nearest_name(name, {parameter_names_.begin(), parameter_names_.end()});
            throw InputError(fmt::format("--set {0}={1}: no job in {2} has a parameter '{0}'{3}", name, value,
                                         document_.name, guess.empty() ? "" : ": did you mean '" + guess + "'?"));
        }
    }

    JobFile& file_;
    const Document& document_;
    JobReader reader_;
    BufferOpener opener_;
    EntryLinks links_;
    PathClaims claims_;
    std::set<std::string> parameter_names_;
    const JobDefinition* sources_read_for_ = nullptr;
};

}  // namespace

JobFile read_job_file(const fs::path& path, JobFileOptions options) {
    std::string text;
    try {
        text = read_text_file(path, max_job_file_bytes);
    } catch (const Error& error) {
        throw InputError(error.what());
    }
    return parse_job_file(std::move(text), path, std::move(options));
}

JobFile parse_job_file(std::string text, const fs::path& path, JobFileOptions options) {
    JobFile file{fs::absolute(path), std::move(options), std::make_shared<Documents>()};
    file.options.out = file.options.out.empty() ? file.path.parent_path() : fs::absolute(file.options.out);
    file.documents->add(file.path, path.string(), std::move(text));
    JobFileLoader(file).load();
    return file;
}

}  // namespace pdlb::core
