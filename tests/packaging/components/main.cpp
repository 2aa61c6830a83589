#include <weir/connectors.hpp>

int main() { return weir::all_connectors().size() == 4 ? 0 : 1; }
