// Finds the tone in each of several noisy recordings, by a pipeline of dependent jobs:
//
//     record ─┬─> band 0 ─┬─> peak
//             ├─> band 1 ─┤
//             └─> ...    ─┘
//
// Everything is submitted at once. The pool starts each job when those before it are done, and a recording reaches the
// host only if one of its bands runs on another device. Start it in this folder.

#include <algorithm>
#include <iostream>
#include <pdlb/pdlb.hpp>
#include <span>
#include <vector>

namespace {

constexpr int samples = 2048;
constexpr int bands = 4;
constexpr int band_width = samples / 2 / bands;

struct Recording {
    int tone = 0;
    std::vector<float> spectrum = std::vector<float>(samples / 2);
    std::ptrdiff_t found = -1;
    pdlb::JobHandle last_job = {};
};

void submit_pipeline(pdlb::Pool& pool, const pdlb::Program& program, Recording& recording) {
    pdlb::Job record(program);
    const pdlb::ScratchBuffer buffer = record.scratch<float>(samples);
    const pdlb::Shared signal = record.launch("record", {samples}, buffer, recording.tone).keep(buffer);
    pool.submit(std::move(record)).detach();

    pdlb::Job peak;
    for (int band = 0; band < bands; ++band) {
        const int first = band * band_width;
        pdlb::Job job(program);  // It follows `record`, since it reads what that keeps.
        job.launch("power", pdlb::Range{band_width}.offset(first), signal, samples,
                   pdlb::out(std::span(recording.spectrum).subspan(first, band_width)));
        pdlb::JobHandle handle = pool.submit(std::move(job));
        peak.after(handle);
        handle.detach();
    }
    peak.name("peak").host(
        [&recording] { recording.found = std::ranges::max_element(recording.spectrum) - recording.spectrum.begin(); });
    recording.last_job = pool.submit(std::move(peak));
}

}  // namespace

int main() try {
    std::vector<Recording> recordings(3);
    pdlb::Pool pool;  // After the recordings: it waits for the detached jobs before those go.
    const pdlb::Program program = pdlb::Program::from_file("pipeline.cl");
    int tone = 110;
    for (Recording& recording : recordings) {
        recording.tone = tone *= 2;
        submit_pipeline(pool, program, recording);
    }
    for (const Recording& recording : recordings) {
        recording.last_job.get();  // Throws if any stage failed.
        std::cout << "recorded " << recording.tone << ", found " << recording.found << '\n';
        if (recording.found != recording.tone) return 1;
    }
} catch (const pdlb::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
