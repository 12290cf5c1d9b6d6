#include "frontend/train/suites.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "frontend/train/measurement.hpp"
#include "pdlb/error.hpp"
#include "predict/probes.hpp"
#include "support/files.hpp"

namespace pdlb::train {

SuiteJobs load_suites(const std::vector<std::filesystem::path>& files, bool with_probes,
                      const std::filesystem::path& measurements) {
    const std::string probe_suite = "calibration-probes";
    SuiteJobs jobs;
    if (with_probes) {
        for (std::vector<JobSpec>& sizes : predict::probe_jobs()) {
            for (JobSpec& probe : sizes) jobs.push_back({{{std::move(probe)}}, probe_suite});
        }
    }
    std::set<std::string> suites{probe_suite};
    for (const std::filesystem::path& file : files) {
        const std::string suite = file.stem().string();
        if (!suites.insert(suite).second) {
            throw InputError(
                fmt::format("{}: the name \"{}\" is taken, and measurements know a job by its file's name "
                            "and its own; rename the file",
                            file.string(), suite));
        }
        const io::JobFile read = io::read_job_file(file, {.other_outputs = {measurements}});
        std::vector<io::FileJob> file_jobs = io::file_jobs_of(read);
        const std::size_t first = jobs.size();
        for (io::PreparedJob& built : io::load_jobs(read)) {
            SuiteJob& job = jobs.emplace_back(SuiteJob{std::move(built), suite, file_jobs[jobs.size() - first]});
            job.file_job->program = job.spec.program;
            for (const io::JobEntry::From from : job.file_job->entry.from)
                job.makers.push_back(&jobs[first + from.job]);
        }
    }
    return jobs;
}

std::shared_ptr<const kernel::ProgramAnalysis> analysis_of(const JobSpec& job, kernel::Analyzer& analyzer) {
    const ProgramSource* program = job.program.get();
    return program != nullptr ? analyzer.analyze({&program, 1}).front() : nullptr;
}

void refresh_features(const std::filesystem::path& measurements, const SuiteJobs& jobs) {
    std::map<std::pair<std::string, std::string>, const JobSpec*> by_name;
    std::vector<const ProgramSource*> programs;
    for (const SuiteJob& job : jobs) {
        by_name[{job.suite, job.spec.name}] = &job.spec;
        if (job.spec.program) programs.push_back(job.spec.program.get());
    }
    kernel::Analyzer analyzer(Home::from_environment());
    analyzer.analyze(programs);  // All in one run of pdlb-features.

    std::string text = measurement_header();
    for (Measurement& measurement : read_measurements(measurements, FeatureColumns::ignore)) {
        const auto refuse = [&](std::string_view reason) {
            return InputError(fmt::format("{}: job \"{}\" of {}.json {}", measurements.string(), measurement.job,
                                          measurement.suite, reason));
        };
        const auto found = by_name.find({measurement.suite, measurement.job});
        if (found == by_name.end()) throw refuse("is in none of the job files; name the one that has it");
        const JobSpec& job = *found->second;
        predict::JobWork work = predict::describe_job(job, trace_steps(job), analysis_of(job, analyzer).get());
        for (predict::KernelWork& measured : measurement.work.kernels) {
            const auto kernel = std::ranges::find(work.kernels, measured.name, &predict::KernelWork::name);
            if (kernel == work.kernels.end() || std::abs(work.data.memory / measurement.work.data.memory - 1) > 1e-5) {
                throw refuse("has changed since it was measured; delete its rows and collect it again");
            }
            measured = {measured.name, measured.launches, kernel->analysed, kernel->features, kernel->launch};
        }
        text += format_measurement(measurement);
    }
    write_file_atomically(measurements, text);
}

}  // namespace pdlb::train
