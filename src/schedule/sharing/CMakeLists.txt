pdlb_part(sharing
    SOURCES above_average.cpp auto_sharing.cpp node.cpp polling.cpp seas.cpp sharer.cpp
    USES pdlb_support)
