#include <weir/connectors.hpp>

int main() { return weir::all_connectors().size() == 5 ? 0 : 1; }
