#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/jobfile/bounded_cache.hpp"
#include "io/jobfile/job_file.hpp"
#include "io/jobfile/job_reader.hpp"

namespace pdlb::io {

using JobNames = std::map<std::string, JobIndex, std::less<>>;

/// Gathers how jobs refer to each other by name, and then turns that into their order. Errors are InputError.
class EntryLinks {
public:
    /// For the entries that are added from now on. Those that are there stay as they are, and `earlier` names them.
    EntryLinks(std::vector<JobEntry>& entries, const JobNames& earlier, const Document& document)
        : entries_(entries), earlier_(earlier), first_(JobIndex(entries.size())), document_(document) {}

    void mark_name_as_made_up(JobIndex job) { made_up_.push_back(job); }
    void add_after(JobIndex job, std::string pattern, Place place);
    void add_from(JobIndex job, std::string reference, Place place);

    /// Refuses a name that was given twice, and makes those that were made up unique.
    void name_jobs();
    /// Fills in `needs`, `from` and `published`, refuses cycles, and moves jobs behind those that they need.
    /// Returns where each job went.
    std::function<JobIndex(JobIndex)> link_and_order(JobReader& reader);

private:
    struct Reference {
        JobIndex job;
        std::string text;
        Place place;
    };

    [[noreturn]] void fail(const Reference& reference, const std::string& message) const;
    [[noreturn]] void fail_as_unknown(const Reference& reference, std::string_view name) const;
    std::vector<JobIndex>::const_iterator first_named_from(std::string_view name) const;
    void link_after(const Reference& after);
    void link_from(const Reference& from, JobReader& reader);
    std::vector<JobIndex> order() const;

    std::vector<JobEntry>& entries_;
    const JobNames& earlier_;
    JobIndex first_;
    const Document& document_;
    std::vector<JobIndex> made_up_;
    std::vector<Reference> afters_;
    std::vector<Reference> froms_;
    std::vector<JobIndex> by_name_;
    std::size_t links_ = 0;
    BoundedCache<std::size_t, std::shared_ptr<const JobDefinition>> definitions_{64};
};

}  // namespace pdlb::io
