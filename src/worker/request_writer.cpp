#include "worker/request_writer.hpp"

namespace pdlb::worker {

template <class Value>
Cached<Value> RequestWriter::cached(const std::shared_ptr<const void>& thing, const auto& describe) {
    const auto key = reinterpret_cast<std::uintptr_t>(thing.get());
    if (!thing || !std::exchange(cached_[key], thing).expired()) return {key};
    return {key, describe()};
}

StepJobRequest RequestWriter::describe_steps(SupervisedJob& job) {
    const JobSpec& spec = job.submission().job;
    StepJobRequest request{spec.name, spec.device, cached<ProgramSource>(spec.program, [&] { return *spec.program; })};
    if (spec.split) request.split = *spec.split;
    request.is_interactive = has_host_steps(spec);
    request.tune = spec.tune;
    request.is_in_bounds = spec.is_in_bounds;
    try {
        if (!job.data) job.data = std::make_unique<CallerData>(spec, shared_);
        request.buffers = job.data->describe(job.may_be_replayed);
        request.commands = record_commands(spec);
    } catch (const std::bad_alloc&) {
        request.error = "the host is out of memory";
    } catch (const std::exception& error) {
        request.error = error.what();
    }
    return request;
}

FileJobRequest RequestWriter::describe_file_job(const SupervisedJob& job) {
    const io::FileJob& file_job = *job.submission().file_job;
    const auto texts = [&] {
        std::vector<io::Document> documents;
        for (const auto& [path, document] : file_job.entry.documents->files()) documents.push_back(*document);
        return documents;
    };
    FileJobRequest request{cached<io::JobFile>(file_job.file, [&] { return *file_job.file; }),
                           cached<std::vector<io::Document>>(file_job.entry.documents, texts),
                           file_job.entry,
                           file_job.makers,
                           cached<ProgramSource>(file_job.program, [&] { return *file_job.program; }),
                           file_job.inputs};
    for (std::size_t index = 0; index < request.makers.size(); ++index) {
        const auto* position = std::get_if<std::size_t>(&request.makers[index]);
        if (position == nullptr) continue;
        const Producer& producer = job.producers->at(*position);
        if (producer.holder == worker_ || producer.products.empty()) {
            request.makers[index] = producer.job;
        } else {
            request.makers[index] = producer.products[request.entry.from[index].product];
        }
    }
    return request;
}

JobRequest RequestWriter::request_for(SupervisedJob& job, std::string device) {
    JobRequest request{job.id,
                       {},
                       std::move(device),
                       job.needs,
                       job.submission().feeds_history,
                       job.submission().wants_kernel_times,
                       job.submission().is_timed_by_owner,
                       job.submission().timed_run,
                       job.submission().job.timeout_s};
    if (cached_.size() > sweep_at_) {
        for (const auto& [key, thing] : cached_) {
            if (thing.expired()) request.forgotten.push_back(key);
        }
        for (const std::uintptr_t key : request.forgotten) cached_.erase(key);
        sweep_at_ = 2 * cached_.size();
    }
    if (job.submission().file_job) {
        request.body = describe_file_job(job);
    } else {
        request.body = describe_steps(job);
    }
    return request;
}

}  // namespace pdlb::worker
