# The keys are example-shop-key and example-acme-key. Replace them before real use.
# To hash one: printf %s "$KEY" | sha256sum

consumers:
  storefront:
    api_keys: ["sha256:deb4ffdc7e2b65624771eaaf6b393224ae74b4376736943115df26a3446722d0"]
  acme:
    api_keys: ["sha256:742d52301f7b16c49e6e80f45d6b8c8baac08c1bd7b97d6c77252d6137c39669"]
