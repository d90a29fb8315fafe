listeners:
  - address: 127.0.0.1:8080
upstreams:
  shop: {endpoints: [127.0.0.1:9001]}
  shop-next: {endpoints: [127.0.0.1:9002]}
routes:
  - name: basket
    match:
      hosts: [shop.example.com]
      path: /customers/{id}/basket
    rewrite:
      path: /baskets/{id}
    timeouts: {response: 3s}
    upstream: shop
  - name: catalog
    match: {prefix: /catalog, methods: [GET, HEAD]}
    split: {shop: 90, shop-next: 10}
  - name: moved
    match: {prefix: /products}
    redirect: {prefix: /catalog}
