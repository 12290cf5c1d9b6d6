pdlb_part(simulate SOURCES simulator.cpp USES pdlb_schedule)
