
#include <algorithm>
#include <array>
#include <cstdlib>

#include "frontend/api/batch.hpp"
#include "frontend/api/boundary.hpp"
#include "frontend/api/file_batch.hpp"
#include "frontend/api/handle.hpp"
#include "frontend/api/job_draft.hpp"
#include "frontend/api/job_log.hpp"
#include "runtime/local_executor.hpp"
#include "support/clock.hpp"
#include "support/memory_map.hpp"
#include "worker/worker_executor.hpp"

using namespace pdlb;
using namespace pdlb::api;
using pdlb::InputError;

namespace pdlb::api {

/// The caller's `on_warning`, which is silenced with the pool: a handle that is cancelling can keep the executor
/// longer.
class WarningRelay {
public:
    explicit WarningRelay(const pdlb_pool_options& options) : callback_(options.on_warning), user_(options.user) {}

    void warn(const std::string& text) {
        const std::lock_guard lock(mutex_);
        if (callback_ != nullptr) callback_(user_, text.c_str());
    }
    void silence() {
        const std::lock_guard lock(mutex_);
        callback_ = nullptr;
    }

private:
    std::mutex mutex_;
    pdlb_warning_fn* callback_;
    void* user_;
};

}  // namespace pdlb::api

namespace {

std::shared_ptr<runtime::Executor> make_executor(const pdlb_pool_options& given,
                                                 const std::shared_ptr<WarningRelay>& relay) {
    if (given.flags > (PDLB_POOL_NO_LEARNING | PDLB_POOL_ISOLATED | PDLB_POOL_NO_TUNING))
        throw InputError("a flag is set that pdlb " PDLB_VERSION " does not have: install a later release");
    runtime::ExecutorOptions options;
    options.devices = read_list(given.devices);
    options.model = text_or_empty(given.model);
    options.learn = (given.flags & PDLB_POOL_NO_LEARNING) == 0;
    options.tune = (given.flags & PDLB_POOL_NO_TUNING) == 0;
    if (given.policy != nullptr) options.policy = given.policy;
    if (given.memory_bytes != 0) options.memory_bytes = given.memory_bytes;
    if (given.max_unfinished != 0) options.max_unfinished = given.max_unfinished;
    if (given.on_warning != nullptr) options.warn = [relay](const std::string& text) { relay->warn(text); };
    if ((given.flags & PDLB_POOL_ISOLATED) == 0) return std::make_shared<runtime::LocalExecutor>(std::move(options));
    return std::make_shared<worker::WorkerExecutor>(
        worker::WorkerOptions{std::move(options), {.offers_copies = MemoryMap::is_quick()}});
}

/// A pdlb_device_list, and what it points to.
class DeviceList : public pdlb_device_list {
public:
    explicit DeviceList(std::vector<DeviceInfo> infos) : pdlb_device_list{}, infos_(std::move(infos)) {
        views_.reserve(infos_.size());
        for (const DeviceInfo& info : infos_) {
            views_.push_back({info.id.c_str(), info.name.c_str(), info.platform.c_str(),
                              info.kind == DeviceKind::gpu ? 1 : 0, info.compute_units, info.memory_bytes});
            pointers_.push_back(&views_.back());
        }
        devices = pointers_.data();
        count = pointers_.size();
    }

private:
    std::vector<DeviceInfo> infos_;
    std::vector<pdlb_device> views_;
    std::vector<const pdlb_device*> pointers_;
};

}  // namespace

struct pdlb_pool {
    explicit pdlb_pool(const pdlb_pool_options& options)
        : warnings(std::make_shared<WarningRelay>(options)), executor(make_executor(options, warnings)) {
        link->executor = executor;
        link->is_isolated = (options.flags & PDLB_POOL_ISOLATED) != 0;
        for (const DeviceInfo& device : executor->devices()) link->device_ids.push_back(device.id);
        link->log = std::make_shared<JobLog>(options.policy != nullptr ? options.policy : "auto", executor->devices(),
                                             link->opened_s);
    }

    const std::shared_ptr<PoolLink> link = std::make_shared<PoolLink>(PoolLink{.opened_s = now_s()});
    const std::shared_ptr<WarningRelay> warnings;
    const std::shared_ptr<runtime::Executor> executor;
};

struct pdlb_pinned {
    std::shared_ptr<std::byte> memory;
};

struct pdlb_report {
    std::shared_ptr<const JobLog> log;
};

namespace {

/// Runs a job of one copy, and waits for it.
int run_copy(pdlb_pool* pool, pdlb_job& job, const pdlb_arg& from, const pdlb_arg& to) {
    if (const int code = pdlb_job_copy(&job, &from, &to); code < 0) return code;
    Batch batch(need_own(pool, "pool")->link);
    batch.submit_drafts(*pool->executor, std::array{&job});
    pdlb_handle* handle = nullptr;
    batch.hand_over(&handle);
    const int code = pdlb_handle_get(handle, nullptr);
    pdlb_handle_destroy(handle);
    return code;
}

}  // namespace

int pdlb_list_devices(const pdlb_pool* pool, pdlb_device_list** list) {
    return creating(list, [&] {
        claim_opencl();
        return new DeviceList(pool != nullptr ? pool->executor->devices() : runtime::LocalExecutor::list_devices());
    });
}

void pdlb_device_list_destroy(pdlb_device_list* list) {
    delete static_cast<DeviceList*>(list);
}

int pdlb_pool_create(const pdlb_pool_options* options, pdlb_pool** pool) {
    return creating(pool, [&] {
        claim_opencl();
        return new pdlb_pool(read_options(options));
    });
}

void pdlb_pool_destroy(pdlb_pool* pool) {
    if (pool == nullptr || is_forked_child()) return;
    pool->executor->close();  // While the pool is whole: callbacks may still submit.
    JobOrder::of_process().note_seen(*pool->link);
    pool->warnings->silence();
    delete pool;
}

int pdlb_pool_wait_until_open(pdlb_pool* pool) {
    return guarded([&] { need_own(pool, "pool")->executor->wait_until_open(); });
}

int pdlb_pool_wait_for_room(pdlb_pool* pool, double seconds) {
    return guarded([&] { return need_own(pool, "pool")->executor->wait_for_room(seconds) ? 1 : 0; });
}

int pdlb_pool_submit(pdlb_pool* pool, pdlb_job* job, pdlb_handle** handle) {
    return pdlb_pool_submit_many(pool, &job, 1, handle);
}

int pdlb_pool_try_submit(pdlb_pool* pool, pdlb_job* job, pdlb_handle** handle) {
    if (handle != nullptr) *handle = nullptr;
    const int code = guarded([&] {
        Batch batch(need_own(pool, "pool")->link);
        if (need(job, "job")->is_slow_to_submit() || !pool->executor->wait_for_room(0)) return 0;
        batch.submit_drafts(*pool->executor, {&job, 1}, false);
        if (handle != nullptr) batch.hand_over(handle);
        return 1;
    });
    if (code != 0) pdlb_job_destroy(job);
    return code;
}

int pdlb_pool_submit_many(pdlb_pool* pool, pdlb_job* const* jobs, size_t count, pdlb_handle** handles) {
    if (handles != nullptr) std::fill_n(handles, count, nullptr);
    const int code = guarded([&] {
        Batch batch(need_own(pool, "pool")->link);
        batch.submit_drafts(*pool->executor, need_array(jobs, count, "jobs"));
        if (handles != nullptr) batch.hand_over(handles);
    });
    if (jobs != nullptr) std::for_each_n(jobs, count, pdlb_job_destroy);
    return code;
}

int pdlb_pool_submit_file(pdlb_pool* pool, const char* path, const pdlb_job_file_options* options,
                          pdlb_handle*** handles, size_t* count) {
    return creating(handles, [&] {
        *need(count, "count") = 0;
        const pdlb_job_file_options given = read_options(options);
        const auto set = read_assignments(given.set, nullptr);
        Batch batch(need_own(pool, "pool")->link);
        const io::JobFile file =
            io::read_job_file(need(path, "path"), {{set.begin(), set.end()}, text_or_empty(given.out)});
        std::unique_ptr<pdlb_handle*, void (*)(void*)> array(
            static_cast<pdlb_handle**>(std::calloc(file.entries.size() + 1, sizeof(void*))), std::free);
        if (!array) throw std::bad_alloc();
        submit_job_file(file, batch, *pool->executor, pool->link->is_isolated);
        batch.hand_over(array.get());
        *count = batch.size();
        return array.release();
    });
}

int pdlb_pool_upload(pdlb_pool* pool, const pdlb_arg* memory, const char* device, pdlb_shared** kept) {
    return guarded([&] {
        *need(kept, "kept") = nullptr;
        if (!is_memory(*need(memory, "memory"))) throw InputError("only the caller's memory can be uploaded");
        const std::size_t bytes = bytes_of(memory->type, memory->count);
        const auto has_room = [&](const DeviceInfo& info) {
            return info.kind == DeviceKind::gpu && bytes <= std::min(info.max_buffer_bytes, info.memory_bytes / 2);
        };
        const bool goes_to_gpu = std::ranges::any_of(need_own(pool, "pool")->executor->devices(), has_room);
        pdlb_job job;
        job.submission.job.name = "upload";
        job.submission.job.device = device != nullptr ? device : goes_to_gpu ? "gpu" : "";
        const pdlb_arg scratch = job.add_scratch(memory->type, memory->count);
        auto made = std::make_unique<pdlb_shared>(pdlb_shared{job.keep(job.buffer_for(scratch))});
        const int code = run_copy(pool, job, pdlb_arg_in(memory->type, memory->as.pointer, memory->count), scratch);
        if (code == PDLB_OK) *kept = made.release();
        return code;
    });
}

int pdlb_pool_download(pdlb_pool* pool, const pdlb_shared* kept, const pdlb_arg* memory) {
    return guarded([&] {
        const std::int32_t kind = need(memory, "memory")->kind;
        if (kind != PDLB_ARG_OUT && kind != PDLB_ARG_INOUT)
            throw InputError("a download needs `out` or `inout` memory");
        pdlb_job job;
        job.submission.job.name = "download";
        return run_copy(pool, job, pdlb_arg_shared(kept), *memory);
    });
}

int pdlb_pool_wait_all(pdlb_pool* pool) {
    return guarded([&] {
        need_own(pool, "pool")->executor->wait_all();
        JobOrder::of_process().note_seen(*pool->link);
    });
}

int pdlb_pool_cancel_all(pdlb_pool* pool) {
    return guarded([&] {
        need_own(pool, "pool")->executor->cancel_all();
        JobOrder::of_process().note_seen(*pool->link);
    });
}

int pdlb_pool_abort(pdlb_pool* pool) {
    return guarded([&] {
        need_own(pool, "pool")->executor->abort();
        JobOrder::of_process().note_seen(*pool->link);
    });
}

int pdlb_pinned_create(pdlb_pool* pool, size_t count, size_t element_size, pdlb_pinned** pinned) {
    return creating(pinned, [&] {
        return new pdlb_pinned{need_own(pool, "pool")->executor->allocate_pinned(count_bytes(count, element_size))};
    });
}

void* pdlb_pinned_data(const pdlb_pinned* pinned) {
    return pinned != nullptr ? pinned->memory.get() : nullptr;
}

void pdlb_pinned_destroy(pdlb_pinned* pinned) {
    if (!is_forked_child()) delete pinned;
}

int pdlb_report_create(pdlb_pool* pool, pdlb_report** report) {
    return creating(report, [&] {
        need_own(pool, "pool")->link->log->start();
        return new pdlb_report{pool->link->log};
    });
}

int pdlb_report_text(const pdlb_report* report, const char* format, char** text) {
    return creating(text,
                    [&] { return copy_for_caller(need_own(report, "report")->log->text(need(format, "format"))); });
}

void pdlb_report_destroy(pdlb_report* report) {
    if (!is_forked_child()) delete report;
}
