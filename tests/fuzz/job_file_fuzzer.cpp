// Loads its input as a job file or as lines from stdin, then makes its first jobs, loads their small buffers and walks
// their first steps. Nothing is written.

#include <algorithm>
#include <cstdint>
#include <sstream>
#include <string>
#include <vector>

#include "io/jobfile/job_maker.hpp"
#include "io/jobfile/job_stream.hpp"

namespace {

using namespace pdlb;

/// Gives up after a few steps, as real jobs may take millions.
class ShortRun final : public StepRunner {
public:
    explicit ShortRun(bool is_tracing) : is_tracing_(is_tracing) {}

    void launch(const Launch&) override { count(); }
    void fill(BufferIndex, std::size_t, std::size_t, std::span<const std::byte>) override { count(); }
    void copy(BufferIndex, std::size_t, BufferIndex, std::size_t, std::size_t) override { count(); }
    void swap(BufferIndex, BufferIndex) override { count(); }
    void read(BufferIndex, std::size_t, std::span<std::byte> out) override {
        std::ranges::fill(out, std::byte(count()));
    }
    void write(BufferIndex, std::size_t, std::span<const std::byte>) override { count(); }
    void call(const std::function<void(const NativeHandles&)>&) override { count(); }
    bool is_tracing() const override { return is_tracing_; }

private:
    int count() {
        if (++steps_ > 100) throw pdlb::Error("enough");
        return steps_;
    }

    bool is_tracing_;
    int steps_ = 0;
};

void exercise(const io::PreparedJob& job) {
    for (const BufferSpec& buffer : job.spec.buffers) {
        const auto* source = std::get_if<std::shared_ptr<const Source>>(&buffer.contents);
        if (source == nullptr || buffer.bytes > 4096) continue;
        std::vector<std::byte> bytes(buffer.bytes);
        (*source)->read(0, bytes);
    }
    ShortRun run(job.cache_key.low % 2 == 0);
    run_steps(job.spec.steps, run);
}

void make_jobs(const io::JobFile& file) {
    io::JobMaker maker(file);
    std::vector<io::PreparedJob> jobs;
    for (const io::JobEntry& entry : std::span(file.entries).first(std::min<std::size_t>(file.entries.size(), 8))) {
        std::vector<io::Product> upstream;
        upstream.reserve(entry.from.size());
        for (const auto [job, product] : entry.from) upstream.push_back(jobs[job].products[product]);
        exercise(jobs.emplace_back(maker.make(entry, upstream)));
    }
}

/// A path must not lead out of the job file's folder, which does not exist, to the machine's own files.
bool may_name_a_real_file(std::string_view text) {
    for (const char* sign : {"\"/", "}/", "..", "\\/", "\\u", "#include", "-I"}) {
        if (text.find(sign) != std::string_view::npos) return true;
    }
    return false;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    std::string text(reinterpret_cast<const char*>(data), size);
    if (may_name_a_real_file(text)) return -1;
    try {
        if (size % 2 == 0) {
            make_jobs(io::parse_job_file(std::move(text), "/nonexistent/jobs.json"));
            return 0;
        }
        io::JobStream stream({}, "/nonexistent");
        std::istringstream lines(text);
        std::size_t number = 0;
        for (std::string line; std::getline(lines, line) && number < 8;) stream.add_line(++number, line);
        make_jobs(stream.file());
    } catch (const pdlb::Error&) {
        // A refusal is a right answer.
    }
    return 0;
}
