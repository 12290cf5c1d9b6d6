# Each test program costs the linter and the sanitizers much, so the sharing methods' tests share this one.
pdlb_test(sim SOURCES replay_test.cpp ../../schedule/sharing/sharing_test.cpp USES pdlb_sim)
pdlb_python_test(studies studies_test.py)
