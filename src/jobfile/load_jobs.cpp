#include "jobfile/load_jobs.hpp"

#include "jobfile/job_maker.hpp"

namespace pdlb::core {

std::vector<LoadedJob> load_jobs(const JobFile& file) {
    JobMaker maker(file);
    std::vector<LoadedJob> jobs;
    jobs.reserve(file.entries.size());
    for (const JobEntry& entry : file.entries) {
        LoadedJob& job = jobs.emplace_back(LoadedJob{{}, {entry.needs.begin(), entry.needs.end()}, entry.timeout_s});
        std::vector<Product> upstream;
        for (const auto [maker_index, product] : entry.from) {
            const LoadedJob& needed = jobs[maker_index];
            if (needed.error.empty()) {
                upstream.push_back(needed.products[product]);
            } else {
                job.error = "it needs job '" + needed.spec.name + "', which cannot run";
            }
        }
        if (!job.error.empty()) {
            job.spec.name = entry.name;  // With no steps to fail, it is skipped.
        } else {
            try {
                static_cast<PreparedJob&>(job) = maker.make(entry, upstream);
                continue;
            } catch (const Error& error) {
                job.error = error.what();
                job.spec = failing_job(entry.name, job.error);
            }
        }
        job.params = maker.parameters(entry);
    }
    // Shared data is freed when its last holder lets go, which must be the last job that uses it.
    for (LoadedJob& job : jobs) job.products.clear();
    return jobs;
}

}  // namespace pdlb::core
