#include "report/timeline.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace pdlb::report {

std::vector<JobSpan> lay_out_jobs(const RunReport& report) {
    struct Batch {
        double shares = 0;
        double taken_s = 0;
    };
    std::map<std::tuple<std::size_t, unsigned, double>, Batch> batches;
    const auto batch_of = [&](const Outcome& job) -> Batch& { return batches[{*job.device, job.lane, job.start_s}]; };
    const auto share_of = [](const Outcome& job) { return std::max(job.timing.total_s(), 1e-9); };
    for (const JobReport& job : report.jobs) {
        if (job.has_times()) batch_of(job.outcome).shares += share_of(job.outcome);
    }

    std::vector<JobSpan> spans(report.jobs.size());
    for (std::size_t index = 0; index < spans.size(); ++index) {
        if (!report.jobs[index].has_times()) continue;
        const Outcome& job = report.jobs[index].outcome;
        Batch& batch = batch_of(job);
        const double length_s = (job.end_s - job.start_s) * (share_of(job) / batch.shares);
        const double scale = std::min(1.0, length_s / share_of(job));
        const Timing& timing = job.timing;
        spans[index] = {
            job.start_s + batch.taken_s,
            length_s,
            {timing.upload_s * scale, timing.steps_s * scale, timing.download_s * scale, timing.deliver_s * scale}};
        batch.taken_s += length_s;
    }
    return spans;
}

}  // namespace pdlb::report
