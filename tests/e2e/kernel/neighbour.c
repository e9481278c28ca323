/* Stands for a dataplane's program. It counts the datagrams that reach it, and gives each packet VERDICT. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} datagrams SEC(".maps");

SEC("classifier")
int neighbour(struct __sk_buff *skb)
{
    __u32 first = 0;
    __u64 *count = bpf_map_lookup_elem(&datagrams, &first);
    struct iphdr ip;
    if (count && skb->protocol == bpf_htons(ETH_P_IP) &&
        !bpf_skb_load_bytes(skb, ETH_HLEN, &ip, sizeof ip) && ip.protocol == IPPROTO_UDP)
        __sync_fetch_and_add(count, 1);
    return VERDICT;
}

char program_license[] SEC("license") = "Apache-2.0";
