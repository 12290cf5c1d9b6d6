// A nearest-neighbour service. Its clients' threads share one pool, and the catalogue goes to each device once.
// Start it in this folder.

#include <future>
#include <iostream>
#include <pdlb/pdlb.hpp>
#include <random>
#include <span>
#include <vector>

namespace {

constexpr int length = 64;

class NearestService {
public:
    /// `catalogue`, of rows of `length` numbers, must outlive the service.
    explicit NearestService(std::span<const float> catalogue)
        : rows_(int(catalogue.size() / length)), catalogue_(pdlb::shared(catalogue)) {}

    /// The row that is nearest to `query`. Safe from any thread. Throws pdlb::JobError if this one request fails.
    int nearest(std::span<const float> query) {
        constexpr int group = 64;
        int row = -1;
        pdlb::Job job(program_);
        const pdlb::ScratchBuffer distances = job.scratch<float>(rows_);
        job.launch("distances", {rows_}, catalogue_, pdlb::in(query), length, distances);
        job.launch("least", pdlb::Range{group}.local(group), distances, rows_, pdlb::local<int>(group),
                   pdlb::out(std::span(&row, 1)));
        pool_.submit(std::move(job)).get();
        return row;
    }

private:
    const int rows_;
    const pdlb::Shared catalogue_;
    const pdlb::Program program_ = pdlb::Program::from_file("service.cl");
    pdlb::Pool pool_{{.max_unfinished = 256}};  // Past this, clients wait their turn.
};

/// Asks for noisy copies of rows, and counts the answers that name the original.
int run_client(NearestService& service, std::span<const float> catalogue, unsigned seed, int requests) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<float> noise(-0.05F, 0.05F);
    int right = 0;
    for (int request = 0; request < requests; ++request) {
        const std::size_t row = random() % (catalogue.size() / length);
        std::vector<float> query(length);
        for (std::size_t i = 0; i < query.size(); ++i) query[i] = catalogue[row * length + i] + noise(random);
        if (service.nearest(query) == int(row)) ++right;
    }
    return right;
}

}  // namespace

int main() try {
    constexpr int clients = 4;
    constexpr int requests = 50;
    std::vector<float> catalogue(std::size_t{16384} * length);
    std::mt19937 random(1);
    for (float& value : catalogue) value = std::uniform_real_distribution<float>(0, 1)(random);

    NearestService service(catalogue);
    std::vector<std::future<int>> answers(clients);
    unsigned seed = 1;
    for (std::future<int>& answer : answers)
        answer = std::async(std::launch::async, run_client, std::ref(service), std::span(catalogue), ++seed, requests);

    int right = 0;
    for (std::future<int>& answer : answers) right += answer.get();
    std::cout << right << " of " << clients * requests << " queries found their row\n";
    return right == clients * requests ? 0 : 1;
} catch (const pdlb::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
