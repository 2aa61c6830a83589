#include <weir/connectors.hpp>

namespace weir {

std::vector<Connector> all_connectors() {
  std::vector<Connector> connectors;
#ifdef WEIR_WITH_KAFKA
  connectors.push_back(kafka_connector());
#endif
#ifdef WEIR_WITH_REDIS
  connectors.push_back(redis_connector());
#endif
#ifdef WEIR_WITH_SQLITE
  connectors.push_back(sqlite_connector());
#endif
#ifdef WEIR_WITH_MYSQL
  connectors.push_back(mysql_connector());
#endif
#ifdef WEIR_WITH_HBASE
  connectors.push_back(hbase_connector());
#endif
  return connectors;
}

}  // namespace weir
