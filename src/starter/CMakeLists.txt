# What helps a person write a job file.
pdlb_part(starter SOURCES starter.cpp USES pdlb_analysis nlohmann_json::nlohmann_json)
pdlb_embed(pdlb_starter schema_files ${PROJECT_SOURCE_DIR}/schema jobs.schema.json)
