#include "io/containers/server.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <list>
#include <thread>

#include "io/containers/container.hpp"
#include "support/text.hpp"
#include "worker/channel.hpp"

namespace pdlb::io {
namespace {

using Operation = ContainerRequest::Operation;

constexpr int idle_limit_ms = 5000;
/// A damaged header can send a library into an endless loop.
constexpr int header_limit_cpu_s = 60;
constexpr std::size_t max_open_readers = 8;

struct ContainerFormat {
    decltype(open_hdf5)* open;
    decltype(write_hdf5)* write;
    decltype(find_other_in_hdf5)* find_other;
};

/// In the order of Container.
constexpr std::array<ContainerFormat, 3> container_formats{{{open_hdf5, write_hdf5, find_other_in_hdf5},
                                                            {open_npz, write_npz, find_other_in_npz},
                                                            {open_tiff, write_tiff, nullptr}}};

/// SIGPROF ends the process after that much CPU time. With 0 there is no limit.
void limit_cpu_time(int seconds) {
    const itimerval timer{.it_value = {.tv_sec = seconds}};
    setitimer(ITIMER_PROF, &timer, nullptr);
}

bool is_as_stamped(const StampedFile& file) {
    struct stat status {};
    return stat(file.path.c_str(), &status) == 0 && FileStamp::of(status) == file.stamp;
}

class ContainerServer {
public:
    void serve() {
        for (pollfd waiting{channel_.descriptor(), POLLIN, 0}; poll(&waiting, 1, idle_limit_ms) != 0;) {
            const auto request = channel_.await<ContainerRequest>();
            if (!request) return;
            ContainerAnswer answer;
            try {
                answer = carry_out(*request);
            } catch (const std::bad_alloc&) {
                answer.error = "needs more memory than there is";
            } catch (const InputError& error) {
                answer.error = error.what();
            } catch (const std::exception& error) {
                answer.error = fmt::format("cannot be used: {}", error.what());
            }
            reply(answer);
            // The client may still be sending arrays, and learns that none is taken only from this.
            if (request->operation == Operation::write && !answer.error.empty()) return;
        }
    }

private:
    struct OpenReader {
        StampedFile file;
        std::string dataset;
        std::unique_ptr<ContainerReader> reader;
    };

    static const ContainerFormat& format_of(const ContainerRequest& request) {
        return container_formats.at(std::size_t(request.container));
    }

    void reply(const ContainerReply& message) {
        channel_.queue(message);
        channel_.flush();
    }

    ContainerAnswer carry_out(const ContainerRequest& request) {
        limit_cpu_time(request.operation == Operation::write ? 0 : header_limit_cpu_s);
        if (request.operation == Operation::write) return write(request);
        if (request.operation == Operation::check_save) return check_save(request);
        if (request.operation == Operation::list_links) {
            readers_.clear();
            return {.linked = reader_for(request).list_links()};
        }
        ContainerAnswer answer = describe(request);
        if (request.operation == Operation::describe) return answer;
        limit_cpu_time(0);
        readers_.front().reader->read(request, [this](std::span<const std::byte> piece) {
            reply(ContainerPiece{piece.size()});
            send_data(container_data_descriptor, piece);
        });
        return {};
    }

    /// libhdf5 shares what it knows of a file among all that have it open, so after a change they must all go.
    ContainerAnswer describe(const ContainerRequest& request) {
        if (!readers_.empty()) {
            try {
                ContainerAnswer answer = reader_for(request).describe(request);
                if (std::ranges::all_of(answer.linked, is_as_stamped)) return answer;
            } catch (const Error&) {
                if (request.container != Container::hdf5) throw;
            }
            readers_.clear();
        }
        return reader_for(request).describe(request);
    }

    /// It is put first.
    ContainerReader& reader_for(const ContainerRequest& request) {
        const FileStamp stamp = FileStamp::of(request.path);
        const auto is_stale = [&](const OpenReader& open) {
            return (open.file.path == request.path || open.file.stamp.inode == stamp.inode) && open.file.stamp != stamp;
        };
        if (std::ranges::any_of(readers_, is_stale)) readers_.clear();
        const auto known = std::ranges::find_if(readers_, [&](const OpenReader& open) {
            return open.file.path == request.path && open.dataset == request.dataset;
        });
        if (known != readers_.end()) {
            readers_.splice(readers_.begin(), readers_, known);
        } else {
            if (stamp.size == 0) throw InputError("is empty");
            if (readers_.size() == max_open_readers) readers_.pop_back();
            readers_.push_front(
                {{request.path, stamp}, request.dataset, format_of(request).open(request.path, request.dataset)});
        }
        return *readers_.front().reader;
    }

    static ContainerAnswer check_save(const ContainerRequest& request) {
        std::vector<std::string> datasets;
        datasets.reserve(request.saved.size());
        for (const StoredArray& array : request.saved) datasets.push_back(array.dataset);
        std::string other;
        try {
            other = format_of(request).find_other(request.path, datasets);
        } catch (const InputError& error) {
            throw InputError(fmt::format(
                "may hold other data, so it is not saved over: delete it, or save elsewhere. It {}", error.what()));
        }
        if (other.empty()) return {};
        throw InputError(
            fmt::format("also holds {}, which saving would lose: save to another file, or delete this one", other));
    }

    ContainerAnswer write(const ContainerRequest& request) {
        const Descriptor draft = channel_.take_descriptor();
        std::vector<std::unique_ptr<std::byte[]>> memory;
        std::vector<ArrayToWrite> arrays;
        for (const StoredArray& stored : request.saved) {
            std::byte* data = memory.emplace_back(std::make_unique_for_overwrite<std::byte[]>(stored.bytes())).get();
            arrays.push_back({stored, {data, stored.bytes()}});
            if (!receive_data(container_data_descriptor, arrays.back().data)) throw InputError("lost its data");
        }
        // Another process may have begun it.
        if (ftruncate(draft.get(), 0) != 0 || lseek(draft.get(), 0, SEEK_SET) != 0)
            throw InputError("is not a regular file, which this format needs");
        format_of(request).write(draft.get(), arrays);
        return {};
    }

    worker::Channel channel_{Descriptor(container_channel_descriptor)};
    std::list<OpenReader> readers_;
};

}  // namespace

void refuse_dataset(const std::string& dataset, const std::vector<std::string>& known) {
    if (known.empty()) throw InputError("holds no array");
    constexpr std::ptrdiff_t shown = 8;
    const std::ptrdiff_t more = std::ssize(known) - shown;
    const std::string list = join({known.begin(), known.begin() + std::min(shown, std::ssize(known))}) +
                             (more > 0 ? fmt::format(" and {} more", more) : "");
    if (dataset.empty())
        throw InputError(fmt::format(R"(holds several arrays: name one with "dataset". It has {})", list));
    // Another dataset would often run without an error, so only a likely typo gets a guess.
    const std::string nearest = nearest_name(dataset, known);
    const std::string guess = is_near_name(dataset, nearest) ? fmt::format(": did you mean '{}'?", nearest) : ".";
    throw InputError(fmt::format("has no dataset '{}'{} It has {}", dataset, guess, list));
}

int serve_containers() {
    const rlimit no_core{0, 0};  // A crash on a damaged file is an ordinary end here.
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGXFSZ, SIG_IGN);  // A file past its limit becomes an error of the write.
    // A virtual dataset has a descriptor for each of its sources.
    if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    // It ends with its client, even from within a library.
    std::thread([] {
        pollfd gone{container_data_descriptor, POLLRDHUP, 0};
        while (poll(&gone, 1, -1) < 0) continue;
        _exit(0);
    }).detach();
    ContainerServer().serve();
    return 0;
}

}  // namespace pdlb::io
