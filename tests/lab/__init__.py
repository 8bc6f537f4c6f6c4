"""Private network namespaces with real servers and clients, for the tests and the benchmarks."""
