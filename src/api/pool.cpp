#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "api/batch.hpp"
#include "api/boundary.hpp"
#include "api/handle.hpp"
#include "api/job_draft.hpp"
#include "base/clock.hpp"
#include "jobfile/load_jobs.hpp"

using namespace pdlb::core;
using pdlb::InputError;

namespace pdlb::core {

/// The caller's `on_warning`, which is silenced with the pool: a handle that is cancelling can keep the engine longer.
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

}  // namespace pdlb::core

namespace {

EngineOptions engine_options(const pdlb_pool_options& given, const std::shared_ptr<WarningRelay>& relay) {
    if (given.flags > PDLB_POOL_NO_LEARNING)
        throw InputError("a flag is set that pdlb " PDLB_VERSION " does not have: install a later release");
    EngineOptions options;
    options.devices = read_list(given.devices);
    options.model = text_or_empty(given.model);
    options.learn = (given.flags & PDLB_POOL_NO_LEARNING) == 0;
    if (given.policy != nullptr) options.policy = given.policy;
    if (given.memory_bytes != 0) options.memory_bytes = given.memory_bytes;
    if (given.max_unfinished != 0) options.max_unfinished = given.max_unfinished;
    if (given.on_warning != nullptr) options.warn = [relay](const std::string& text) { relay->warn(text); };
    return options;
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
        : warnings(std::make_shared<WarningRelay>(options)),
          engine(std::make_shared<Engine>(engine_options(options, warnings))) {
        link->engine = engine;
        for (const DeviceInfo& device : engine->devices()) link->device_ids.push_back(device.id);
    }

    const std::shared_ptr<PoolLink> link = std::make_shared<PoolLink>(PoolLink{.opened_s = now_s()});
    const std::shared_ptr<WarningRelay> warnings;
    const std::shared_ptr<Engine> engine;
};

struct pdlb_pinned {
    std::shared_ptr<std::byte> memory;
};

int pdlb_list_devices(const pdlb_pool* pool, pdlb_device_list** list) {
    return creating(list, [&] {
        claim_opencl();
        return new DeviceList(pool != nullptr ? pool->engine->devices() : Engine::list_devices());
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
    pool->engine->retire();  // While the pool is whole: callbacks may still submit.
    JobOrder::of_process().note_seen(*pool->link);
    pool->warnings->silence();
    delete pool;
}

int pdlb_pool_wait_until_open(pdlb_pool* pool) {
    return guarded([&] { need_own(pool, "pool")->engine->wait_until_open(); });
}

int pdlb_pool_submit(pdlb_pool* pool, pdlb_job* job, pdlb_handle** handle) {
    return pdlb_pool_submit_many(pool, &job, 1, handle);
}

int pdlb_pool_submit_many(pdlb_pool* pool, pdlb_job* const* jobs, size_t count, pdlb_handle** handles) {
    if (handles != nullptr) std::fill_n(handles, count, nullptr);
    const int code = guarded([&] {
        Batch batch(need_own(pool, "pool")->link);
        batch.submit_drafts(*pool->engine, need_array(jobs, count, "jobs"));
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
        for (LoadedJob& job :
             load_jobs(read_job_file(need(path, "path"), {{set.begin(), set.end()}, text_or_empty(given.out)}))) {
            batch.add({.job = std::move(job.spec), .after_in_batch = std::move(job.after)}, job.reported);
        }
        std::unique_ptr<pdlb_handle*, void (*)(void*)> array(
            static_cast<pdlb_handle**>(std::calloc(batch.size() + 1, sizeof(void*))), std::free);
        if (!array) throw std::bad_alloc();
        pool->engine->wait_for_room();
        batch.submit_to(*pool->engine);
        batch.hand_over(array.get());
        *count = batch.size();
        return array.release();
    });
}

int pdlb_pool_wait_all(pdlb_pool* pool) {
    return guarded([&] {
        need_own(pool, "pool")->engine->wait_all();
        JobOrder::of_process().note_seen(*pool->link);
    });
}

int pdlb_pool_cancel_all(pdlb_pool* pool) {
    return guarded([&] {
        need_own(pool, "pool")->engine->cancel_all();
        JobOrder::of_process().note_seen(*pool->link);
    });
}

int pdlb_pinned_create(pdlb_pool* pool, size_t count, size_t element_size, pdlb_pinned** pinned) {
    return creating(pinned, [&] {
        return new pdlb_pinned{need_own(pool, "pool")->engine->allocate_pinned(count_bytes(count, element_size))};
    });
}

void* pdlb_pinned_data(const pdlb_pinned* pinned) {
    return pinned != nullptr ? pinned->memory.get() : nullptr;
}

void pdlb_pinned_destroy(pdlb_pinned* pinned) {
    if (!is_forked_child()) delete pinned;
}
