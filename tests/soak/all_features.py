"""All features of the soak, by the names that --without takes."""

from feature import Feature
from features.acme import Acme
from features.cache import Cache
from features.callers import Callers
from features.imported import Imported
from features.inspection import Inspection
from features.kubernetes import Kubernetes
from features.lua import Lua
from features.memory import Memory
from features.protocols import Protocols
from features.quotas import Quotas
from features.routing import Routing
from features.sources import ConsulSource, EurekaSource, FileSource, SrvSource
from features.teams import Teams
from features.tracing import Tracing
from features.upstreams import Upstreams

FEATURES: dict[str, type[Feature]] = {
    "protocols": Protocols, "teams": Teams, "routing": Routing, "callers": Callers, "quotas": Quotas,
    "upstreams": Upstreams, "file": FileSource, "srv": SrvSource, "consul": ConsulSource, "eureka": EurekaSource,
    "kubernetes": Kubernetes, "lua": Lua, "cache": Cache, "tracing": Tracing, "inspection": Inspection, "acme": Acme,
    "memory": Memory, "import": Imported,
}
