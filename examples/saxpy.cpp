// Runs saxpy.cl once. Start it in this folder.

#include <iostream>
#include <pdlb/pdlb.hpp>
#include <vector>

int main() try {
    const std::vector<float> x{1, 2, 3, 4};
    std::vector<float> y(x.size(), 10);

    pdlb::Pool pool;
    pdlb::Job job(pdlb::Program::from_file("saxpy.cl"));
    job.launch("saxpy", {y.size()}, 2.0F, pdlb::in(x), pdlb::inout(y));
    const pdlb::JobResult result = pool.submit(std::move(job)).get();

    for (const float value : y) std::cout << value << ' ';
    std::cout << "on " << result.device << '\n';
} catch (const pdlb::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
