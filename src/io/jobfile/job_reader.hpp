#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/jobfile/bounded_cache.hpp"
#include "io/jobfile/definition.hpp"
#include "io/jobfile/document.hpp"

namespace pdlb::io {

/// Reads jobs from documents, one at a time, so that a file of many is never held as a tree. Errors are InputError.
class JobReader {
public:
    JobReader(std::shared_ptr<Documents> documents, const std::vector<Setting>& settings);

    /// Where each of the document's jobs starts.
    const std::vector<Place>& jobs_in(const Document& document) { return outline_of(document).jobs; }
    /// The job that starts at `start`, with all that it uses merged in.
    std::shared_ptr<const JobDefinition> read(Place start);
    /// Likewise, for a job that may be asked for many times. It must always be in the same document.
    const std::shared_ptr<const JobDefinition>& read_again(Place start) {
        return recent_.get(start.offset, [&] { return read(start); });
    }

private:
    struct Outline {
        std::optional<JsonValue> params;
        std::vector<Place> jobs;
        std::map<std::string, Place> jobs_by_name;  // Filled when the first is looked for.
    };

    Outline& outline_of(const Document& document);
    JsonValue merge_used(JsonValue job, std::size_t depth);
    const JsonValue& used_job(const JsonValue& use, std::size_t depth);
    Place find_used_job(const JsonValue& use);

    std::shared_ptr<Documents> documents_;
    std::vector<JsonValue> settings_;
    std::map<const Document*, Outline> outlines_;
    std::map<std::pair<const Document*, std::string>, JsonValue> used_jobs_;
    BoundedCache<std::size_t, std::shared_ptr<const JobDefinition>> recent_{64};
};

}  // namespace pdlb::io
