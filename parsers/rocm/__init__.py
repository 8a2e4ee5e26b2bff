"""rocprof v1, v2 and v3, rocpd and rocprofiler-compute."""
