#include "worker/request_reader.hpp"

#include <algorithm>

#include "support/overloaded.hpp"

namespace pdlb::worker {
namespace {

/// Adds the headers that only the preprocessor finds. False if they are not known, or have changed since it did.
bool watch_headers(const io::PreparedJob& job, const io::JobFile& file, runtime::LocalExecutor& executor,
                   std::vector<io::WatchedFile>& watched) {
    if (!job.spec.program || job.spec.program->search_folders.empty()) return true;
    const std::optional<HeaderPaths> paths = executor.header_paths(job.spec.program);
    if (!paths) return false;
    for (const auto& [path, changed_ns] : *paths) {
        std::optional<io::WatchedFile> header = io::watch_file(path, file.path.parent_path());
        if (!header || header->fingerprint.stamp.changed_ns != changed_ns) return false;
        watched.push_back(std::move(*header));
    }
    return true;
}

}  // namespace

template <class Kept, class Value>
std::shared_ptr<Kept> RequestReader::cached(Cached<Value>& given, const auto& keep) {
    if (given.key == 0) return nullptr;
    if (given.value) cached_[given.key] = std::make_shared<Kept>(keep(std::move(*given.value)));
    return std::static_pointer_cast<Kept>(cached_.at(given.key));
}

RequestReader::Built RequestReader::build(JobRequest& request) {
    for (const std::uintptr_t key : request.forgotten) cached_.erase(key);
    return std::visit([&](auto& body) { return build(request.job, std::move(body)); }, request.body);
}

void RequestReader::release(const DataRelease& released) {
    const std::lock_guard lock(mutex_);
    for (const DataId id : released.contents) shared_.erase(id);
    for (const runtime::JobId id : released.products) products_.erase(id);
}

RequestReader::Built RequestReader::build(runtime::JobId id, FileJobRequest request) {
    io::FileJob file_job{cached<io::JobFile>(request.file, std::identity()), std::move(request.entry),
                         std::move(request.makers)};
    file_job.entry.documents = cached<io::Documents>(request.documents, [](std::vector<io::Document> texts) {
        io::Documents documents;
        for (io::Document& text : texts)
            documents.add(text.path, std::move(text.name), std::move(text.text), text.stream_line);
        return documents;
    });
    file_job.program = cached<ProgramSource>(request.program, std::identity());
    file_job.inputs = std::move(request.inputs);
    const auto job = std::make_shared<io::PreparedJob>(builder_.build(file_job, [&](runtime::JobId maker) {
        const std::lock_guard lock(mutex_);
        return std::span<const io::Product>(products_[maker]);
    }));
    if (options_.dry_run) products_[id] = job->products;  // No job ends before all are built.

    const auto finish = [this, job, file = file_job.file](JobEnd& end, runtime::LocalExecutor& executor) {
        end.file.params = std::move(job->params);
        if (end.outcome.status != Status::done) return;
        if (job->reported) end.file.values = std::move(*job->reported);
        if (options_.keeps_records) {
            io::JobRecord& record = end.file.record = io::record_of(*job, fingerprints_);
            record.complete = watch_headers(*job, *file, executor, record.watched) && record.complete;
        }
        if (job->products.empty()) return;
        const auto is_file = [](const std::string& path) {
            std::error_code ignored;
            return std::filesystem::is_regular_file(path, ignored);
        };
        end.file.products = io::products_without_data(job->products, std::ranges::all_of(job->saves, is_file));
        const std::lock_guard lock(mutex_);
        products_[end.job] = std::move(job->products);
    };
    Built built{std::move(job->spec), finish};
    job->spec.program = built.job.program;
    return built;
}

struct RequestReader::StepJobState {
    struct Published {
        BufferIndex buffer = 0;
        BufferRequest::Shared place;
        std::shared_ptr<SharedData> data;
    };

    std::list<LentBuffer> lent;
    std::vector<Published> published;
    std::vector<StagedRange> staged;
};

BufferSpec RequestReader::buffer_of(BufferRequest request, BufferIndex index, StepJobState& state) {
    BufferSpec& spec = request.spec;
    spec.contents = std::visit(Overloaded{[](Filled& filled) -> Contents { return std::move(filled); },
                                          [&](BufferRequest::Lent& lent) -> Contents {
                                              return state.lent.emplace_back(memory_, index, lent).contents();
                                          },
                                          [&](BufferRequest::Shared& place) -> Contents {
                                              const std::lock_guard lock(mutex_);
                                              std::shared_ptr<SharedData>& data = shared_[place.id];
                                              if (!data)
                                                  data = std::make_shared<SharedData>(memory_.source_at(place.address));
                                              return data;
                                          }},
                               request.contents);
    spec.delivered = request.publish.address != nullptr;
    if (request.publish.id != 0) spec.publish = std::make_shared<SharedData>();
    if (spec.delivered || spec.publish) state.published.push_back({index, request.publish, spec.publish});
    return std::move(spec);
}

/// Returns the digest of what it has read, if anything.
Digest RequestReader::run_command(const Command& command, StepRunner& runner) const {
    Digest digest;
    // Tracing uses only the size, and no page is allocated until it is touched.
    const auto room = [](std::size_t size) { return std::make_unique_for_overwrite<std::byte[]>(size); };
    std::visit(Overloaded{[&](const ReadCommand& read) {
                              const auto block = room(read.size);
                              const std::span bytes(block.get(), read.size);
                              runner.read(read.buffer, read.offset, bytes);
                              if (runner.is_tracing()) return;
                              digest = Hasher().append(bytes).digest();
                              if (!read.earlier) return memory_.write(read.to, bytes);
                              if (digest == *read.earlier) return;
                              throw Error(
                                  "its worker process died, and on a second try its kernels gave other values than its "
                                  "host code had seen: submit it again");
                          },
                          [&](const WriteCommand& write) {
                              const auto block = room(write.size);
                              if (!runner.is_tracing()) memory_.read(write.from, {block.get(), write.size});
                              runner.write(write.buffer, write.offset, {block.get(), write.size});
                          },
                          [&](const CallCommand&) { runner.call([](const NativeHandles&) {}); },
                          [&](const auto& step) { run_step(step, runner); }},
               command);
    return digest;
}

void RequestReader::run_interactively(runtime::JobId id, StepRunner& runner) const {
    for (Digest last_read;;) {
        Commands next;
        runner.call([&](const NativeHandles&) { next = next_commands_({id, last_read}); });
        for (const Command& command : next.commands) last_read = run_command(command, runner);
        if (next.error) throw Error(*next.error);
        if (next.is_last) return;
    }
}

RequestReader::Built RequestReader::build(runtime::JobId id, StepJobRequest request) {
    JobSpec job{.name = std::move(request.name),
                .program = cached<ProgramSource>(request.program, std::identity()),
                .device = std::move(request.device),
                .tune = request.tune,
                .is_in_bounds = request.is_in_bounds};
    if (!request.error.empty()) return {io::failing_job(std::move(job.name), std::move(request.error))};
    if (request.split) job.split = std::make_shared<Split>(std::move(*request.split));
    const auto state = std::make_shared<StepJobState>();
    job.buffers.reserve(request.buffers.size());
    for (BufferRequest& buffer : request.buffers)
        job.buffers.push_back(buffer_of(std::move(buffer), job.buffers.size(), *state));

    if (request.is_interactive) {
        job.steps = {[this, id, trace = std::move(request.commands)](StepRunner& runner) {
            if (!runner.is_tracing()) return run_interactively(id, runner);
            for (const Command& command : trace) run_command(command, runner);
        }};
    } else {
        const auto add = [&]<class Kind>(Kind& step) {
            if constexpr (std::is_constructible_v<Step, Kind>) job.steps.emplace_back(std::move(step));
        };
        for (Command& command : request.commands) std::visit(add, command);
    }
    job.deliver = [this, state](Outputs outputs) {
        for (const LentBuffer& buffer : state->lent) buffer.report(state->staged);
        for (const auto& [buffer, place, data] : state->published) {
            if (place.address != nullptr) memory_.write(place.address, outputs[buffer]);
        }
    };
    return {std::move(job), [this, state](JobEnd& end, runtime::LocalExecutor&) {
                if (end.outcome.status != Status::done) return;
                end.staged = std::move(state->staged);
                const std::lock_guard lock(mutex_);
                for (auto& [buffer, place, data] : state->published) {
                    if (data) shared_[place.id] = std::move(data);
                }
            }};
}

}  // namespace pdlb::worker
