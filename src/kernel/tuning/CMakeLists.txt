pdlb_part(tuning
    SOURCES kernel_record.cpp program_variants.cpp search.cpp search_space.cpp variant.cpp
    USES pdlb_analysis pdlb_rewrite nlohmann_json::nlohmann_json)
