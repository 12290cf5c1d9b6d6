#include "io/jobfile/job_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/jobfile/limits.hpp"
#include "support/text.hpp"

namespace pdlb::io {
namespace {

void erase_member(JsonValue& object, std::string_view key) {
    std::erase_if(object.items, [&](const JsonValue& member) { return member.key == key; });
}

JsonValue* member_to_change(JsonValue& object, std::string_view key) {
    const auto found = std::ranges::find(object.items, key, &JsonValue::key);
    return found != object.items.end() ? &*found : nullptr;
}

/// A null takes the member out.
void replace_member(JsonValue& object, const JsonValue& member) {
    if (member.is(JsonValue::Kind::null)) return erase_member(object, member.key);
    if (JsonValue* earlier = member_to_change(object, member.key)) {
        *earlier = member;
    } else {
        object.items.push_back(member);
    }
}

/// Puts `member` into `object`. Where both it and the one there are objects, `merge` puts in each of its members.
template <class Merge>
void merge_member(JsonValue& object, const JsonValue& member, const Merge& merge) {
    JsonValue* earlier = member_to_change(object, member.key);
    if (earlier == nullptr || !earlier->is(JsonValue::Kind::object) || !member.is(JsonValue::Kind::object)) {
        return replace_member(object, member);
    }
    if (member.items.size() > max_names_in_job) {
        member.place.fail(fmt::format("this passes the limit of {} names", max_names_in_job));
    }
    earlier->place = member.place;
    earlier->key_offset = member.key_offset;
    for (const JsonValue& inner : member.items) merge(*earlier, inner);
}

void merge_buffer(JsonValue& buffers, const JsonValue& buffer) {
    merge_member(buffers, buffer, [&](JsonValue& merged, const JsonValue& member) {
        if (std::ranges::count(contents_keys, member.key) > 0 && !member.is(JsonValue::Kind::null)) {
            // Another file is read in the same way.
            const bool drops_file = member.key != "file" && merged.find("file") != nullptr;
            for (const std::string_view key : {"dataset", "slice"}) {
                if (drops_file && buffer.find(key) == nullptr) erase_member(merged, key);
            }
            for (const std::string_view key : contents_keys) {
                if (buffer.find(key) == nullptr) erase_member(merged, key);
            }
            if (buffer.find("offset") == nullptr) erase_member(merged, "offset");
        }
        replace_member(merged, member);
    });
}

void merge_job(JsonValue& base, const JsonValue& job) {
    base.place = job.place;
    erase_member(base, "name");
    if (job.find("kernel") != nullptr) erase_member(base, "steps");
    if (job.find("steps") != nullptr) {
        for (const std::string_view key : launch_keys) erase_member(base, key);
    }
    for (const JsonValue& member : job.items) {
        if (member.key == "params" || member.key == "defines" || member.key == "env") {
            merge_member(base, member, replace_member);
        } else if (member.key == "buffers") {
            merge_member(base, member, merge_buffer);
        } else {
            replace_member(base, member);
        }
    }
}

void check_version(const JsonValue* version) {
    if (version == nullptr ||
        (version->is(JsonValue::Kind::text) ? version->text == "1"
                                            : version->is(JsonValue::Kind::number) && version->number == 1))
        return;
    version->place.fail("this release of pdlb reads only version 1 of the job file: use a newer release");
}

}  // namespace

JobReader::JobReader(std::shared_ptr<Documents> documents, const std::vector<Setting>& settings)
    : documents_(std::move(documents)) {
    for (const auto& [name, value] : settings) {
        const std::string label = fmt::format("--set {}={}", name, value);
        if (!documents_->files().contains(label)) documents_->add(label, label, "");
        const Place place{documents_->open(label).get(), Place::whole};
        std::erase_if(settings_, [&key = name](const JsonValue& earlier) { return earlier.key == key; });
        settings_.push_back({.kind = JsonValue::Kind::text, .place = place, .key = name, .text = value});
    }
}

JobReader::Outline& JobReader::outline_of(const Document& document) {
    if (const auto known = outlines_.find(&document); known != outlines_.end()) return known->second;
    const JsonValue root = parse_json_outline(document);
    const JsonValue* jobs = &root;
    Outline outline;
    if (document.stream_line > 0 && root.is(JsonValue::Kind::object) && root.find("jobs") == nullptr) {
        outline.jobs.push_back(root.place);
        return outlines_[&document] = std::move(outline);
    }
    if (!root.is(JsonValue::Kind::list)) {
        check_version(root.find("version"));
        if (root.find("kernel") != nullptr || root.find("steps") != nullptr || root.find("use") != nullptr ||
            root.find("command") != nullptr) {
            root.place.fail(R"(this is one job, and a job file holds a list of them: put it in {"jobs": [...]})");
        }
        root.allow_keys({"jobs", "params", "version", "$schema"}, "the job file");
        jobs = &root.need("jobs", "the job file");
        if (const JsonValue* params = root.find("params")) {
            params->as_object();
            outline.params = parse_json_at(params->place);
            outline.params->key = params->key;
            outline.params->key_offset = params->key_offset;
        }
    }
    for (const JsonValue& job : jobs->as_list()) {
        if (!job.is(JsonValue::Kind::object)) job.fail_as_not("a job, {...}");
        outline.jobs.push_back(job.place);
    }
    return outlines_[&document] = std::move(outline);
}

Place JobReader::find_used_job(const JsonValue& use) {
    const std::size_t mark = use.as_text().rfind('#');
    const std::string file = use.text.substr(0, mark);
    const Document* document = use.place.document;
    if (mark == std::string::npos && !file.ends_with(".json")) {
        const std::vector<std::string> known = shipped_workloads();
        if (!std::ranges::binary_search(known, file)) {
            use.place.fail(fmt::format(R"(unknown workload "{}": did you mean "{}"? For a job of your own, write )"
                                       R"("file.json#name")",
                                       file, nearest_name(file, known)));
        }
        document = documents_->open(file + ".json", true).get();
    } else if (!file.empty()) {
        document = use.place.blame([&] { return documents_->open_beside(*document, file).get(); });
    }

    Outline& outline = outline_of(*document);
    if (mark == std::string::npos) {
        if (outline.jobs.size() == 1) return outline.jobs[0];
        use.place.fail(fmt::format("{0} has {1} jobs: name one, as in \"{0}#name\"", file, outline.jobs.size()));
    }
    if (outline.jobs_by_name.empty()) {
        for (const Place start : outline.jobs) {
            const JsonValue job = parse_json_at(start);
            if (const JsonValue* name = job.find("name")) outline.jobs_by_name.emplace(name->text, start);
        }
    }
    const std::string name = use.text.substr(mark + 1);
    if (const auto found = outline.jobs_by_name.find(name); found != outline.jobs_by_name.end()) return found->second;
    std::vector<std::string> known;
    known.reserve(outline.jobs_by_name.size());
    for (const auto& job : outline.jobs_by_name) known.push_back(job.first);
    use.place.fail(
        fmt::format("{} has no job named '{}': {}", document->name, name,
                    known.empty() ? "give it a name there" : "did you mean '" + nearest_name(name, known) + "'?"));
}

const JsonValue& JobReader::used_job(const JsonValue& use, std::size_t depth) {
    const std::pair key{use.place.document, use.as_text()};
    if (const auto known = used_jobs_.find(key); known != used_jobs_.end()) return known->second;
    if (depth == max_use_depth) {
        use.place.fail(fmt::format("jobs use each other in a cycle, or more than {} deep", max_use_depth));
    }
    return used_jobs_[key] = merge_used(parse_json_at(find_used_job(use)), depth + 1);
}

/// From weakest to strongest: the job that is used, the parameters at the top of this job's file, and this job.
JsonValue JobReader::merge_used(JsonValue job, std::size_t depth) {
    const std::optional<JsonValue>& shared = outline_of(*job.place.document).params;
    const JsonValue* use = job.find("use");
    if (use == nullptr && !shared) return job;

    JsonValue merged = use != nullptr ? used_job(*use, depth) : JsonValue{JsonValue::Kind::object};
    const bool has_shared =
        use != nullptr && merged.place.document->path.lexically_normal() == job.place.document->path.lexically_normal();
    if (shared && !has_shared) merge_member(merged, *shared, replace_member);
    merge_job(merged, job);
    return merged;
}

std::shared_ptr<const JobDefinition> JobReader::read(Place start) {
    JsonValue job = parse_json_at(start);
    const JsonValue* name = job.find("name");
    const auto& starts = jobs_in(*start.document);
    const std::string subject =
        name != nullptr && name->is(JsonValue::Kind::text)
            ? "job '" + name->text + "'"
            : fmt::format("job {}",
                          std::ranges::upper_bound(starts, start.offset, {}, &Place::offset) - starts.begin());
    try {
        auto definition =
            std::make_shared<JobDefinition>(read_definition(merge_used(std::move(job), 0), settings_, *documents_));
        definition->documents = documents_;
        return definition;
    } catch (const PlacedError& error) {
        throw error.about(subject);
    }
}

}  // namespace pdlb::io
