R"(
address_cache 0x20c88d829a479cc5
  percpu_array, flags 0x0
  key: 4
  value: 80
    key at 0: 24
      bits at 0: 4
      space at 4: 4
      address at 8: 16
        words at 0: 8[2]
    network at 24: 40
      rules at 0: 32
        words at 0: 8[4]
      flags at 32: 8
    generation at 64: 8
    good_until_ns at 72: 8
allowances 0xd8d1a14a721ee8a1
  lru_hash, flags 0x0
  key: 24
    id at 0: 16
      words at 0: 8[2]
    scope at 16: 8
  value: 16
    ends_ns at 0: 8
    count at 8: 8
awaited_responses 0xbb1337d4ca521adb
  hash, flags 0x1
  key: 8
  value: 848
    first at 0: 4
    answered at 4: 4
    end at 8: 4
    statuses at 12: 2[32]
    claims at 80: 24[32]
      id at 0: 16
        words at 0: 8[2]
      scope at 16: 4
      rule at 20: 1
      is_counted at 21: 1
      request at 22: 2
bans_made 0x6f97e212a42ea1bd
  array, flags 0x0
  key: 4
  value: 8
block_pool 0xf5ebab6fc544d4a2
  array, flags 0x400
  key: 4
  value: 13696
    keys at 0: 8[7]
    spilled at 56: 8
    blocks at 64: 1944[7]
      present at 0: 8[27]
      bytes at 216: 1[1728]
budgets 0x0885ac3b80afa796
  array, flags 0x400
  key: 4
  value: 576
    eviction_words at 0: 8[8]
    slots at 64: 64[8]
      id at 0: 16
        words at 0: 8[2]
      scope at 16: 4
      opened at 20: 4
      ends_ns at 24: 8
      used at 32: 8
      offered at 40: 8
      penalty_ends_ns at 48: 8
      refused_at at 56: 4
      unshared at 60: 4
buffers 0x1402da89fe8c0e0e
  array, flags 0x0
  key: 4
  value: 262148
    total at 0: 4
    by_source at 4: 4[65536]
challenged_syns 0x786a6f9bab19d31c
  array, flags 0x0
  key: 4
  value: 262144
    entries at 0: 4[65536]
contexts 0x1423cc6f3c9454d6
  percpu_array, flags 0x0
  key: 4
  value: 14184
    clock at 0: 16
      now_ns at 0: 8
      tick at 8: 8
    drops at 16: 72
      groups_until_ns at 0: 8
      latest at 8: 64
        sender at 0: 24
          source at 0: 16
            words at 0: 8[2]
          tag at 16: 4
          bytes at 20: 4
        cause at 24: 8
          scope at 0: 4
          counter at 4: 2
          prefix_bits at 6: 1
          counts_bytes at 7: 1
        now_ns at 32: 8
        until_ns at 40: 8
        last_end_ns at 48: 8
        opened at 56: 4
        may_join_group at 60: 4
    evaluator at 88: 1224
      limiter at 0: 16
        routine_full_tick at 0: 8
        offenders_second at 8: 4
        offenders_reported at 12: 4
      rounds at 16: 104
        pending at 0: 32
          words at 0: 8[4]
        deferred at 32: 32
          words at 0: 8[4]
        spent at 64: 32
          words at 0: 8[4]
        round at 96: 4
        is_refused at 100: 4
      holds_gauges at 120: 4
      claim_count at 124: 4
      charge at 128: 48
        id at 0: 16
          words at 0: 8[2]
        time at 16: 16
          now_ns at 0: 8
          tick at 8: 8
        amount at 32: 8
        scope at 40: 4
        kind at 44: 4
      receipt at 176: 24
        refused_until_ns at 0: 8
        offered at 8: 8
        opened at 16: 4
        is_recalled at 20: 4
      request at 200: 88
        client at 0: 24
          address at 0: 16
            words at 0: 8[2]
          family at 16: 4
          flags at 20: 4
        time at 24: 16
          now_ns at 0: 8
          tick at 8: 8
        hashes at 40: 48
          host at 0: 8
          path at 8: 8
          respelled at 16: 32
            words at 0: 8[4]
      hits at 288: 72
        matched at 0: 32
          words at 0: 8[4]
        excepted at 32: 32
          words at 0: 8[4]
        hash at 64: 8
      scan at 360: 88
        formatted at 0: 32
          words at 0: 8[4]
        hash at 32: 8
        whole_hash at 40: 8
        last_bytes at 48: 8
        length at 56: 4
        whole_length at 60: 4
        longest at 64: 4
        start at 68: 4
        end at 72: 4
        shape at 76: 4
        is_route at 80: 1
        is_after_slash at 81: 1
        skips_segment at 82: 1
      key_digest at 448: 8
      claims at 456: 24[32]
        id at 0: 16
          words at 0: 8[2]
        scope at 16: 4
        rule at 20: 1
        is_counted at 21: 1
        request at 22: 2
    challenges at 1312: 8
      second at 0: 4
      count at 4: 4
    swept_tick at 1320: 8
    arrival at 1328: 200
      packet at 0: 80
        source at 0: 16
          words at 0: 8[2]
        destination at 16: 16
          words at 0: 8[2]
        frame_bytes at 32: 4
        ip_bytes at 36: 4
        payload_bytes at 40: 4
        seq at 44: 4
        ack at 48: 4
        fragment_id at 52: 4
        ip_offset at 56: 2
        transport_offset at 58: 2
        payload_offset at 60: 2
        source_port at 62: 2
        destination_port at 64: 2
        window at 66: 2
        fragment_field at 68: 2
        family at 70: 1
        protocol at 71: 1
        tcp_flags at 72: 1
        traits at 73: 1
        ip_protocol at 74: 1
        hop_limit at 75: 1
      match at 80: 96
        client at 0: 24
          address at 0: 16
            words at 0: 8[2]
          family at 16: 4
          flags at 20: 4
        rules at 24: 32
          words at 0: 8[4]
        time at 56: 16
          now_ns at 0: 8
          tick at 8: 8
        generation at 72: 8
        address_cache at 80: 4
        ban_ends_ns at 88: 8
      flow_hash at 176: 8
      port_flags at 184: 4
      interface_flags at 188: 4
      is_enforced at 192: 4
      spent_rule at 196: 4
    query at 1528: 64
      now_ns at 0: 8
      visibility at 8: 1
      mode at 9: 1
      is_cross_site at 10: 1
      logged_status at 12: 2
      verdict at 16: 48
        until_ns at 0: 8
        at_ns at 8: 8
        id at 16: 16
          words at 0: 8[2]
        scope at 32: 4
        opened at 36: 4
        status at 40: 2
        rule at 42: 1
        action at 43: 1
        is_ban at 44: 1
    frame_head at 1592: 4360
      loaded at 0: 4
      end at 4: 4
      text at 8: 1040
        at at 0: 4
        end at 4: 4
        bytes at 8: 1[1032]
      head at 1048: 3312
        at at 0: 72
          name at 0: 8
          method at 8: 8
          path_tail at 16: 8
          seen at 24: 4
          ambiguous at 28: 4
          path_length at 32: 4
          segment_start at 36: 4
          run_start at 40: 2
          longest_run at 42: 2
          literal_length at 44: 2
          literal_segment_start at 46: 2
          script_end at 48: 2
          host_length at 52: 4
          flags at 56: 4
          state at 60: 1
          field at 61: 1
          escape at 62: 1
          first_digit at 63: 1
          pair at 64: 1
        name_seed at 72: 8
        value at 80: 48
          v at 0: 8[4]
          word at 32: 8
          bytes at 40: 8
        forwarded at 128: 48
          high at 0: 8
          low at 8: 8
          head_high at 16: 8
          head_low at 24: 8
          hex at 32: 4
          decimal at 36: 4
          octets at 40: 4
          digits at 44: 1
          dots at 45: 1
          groups at 46: 1
          flags at 47: 1
        client at 176: 16
          words at 0: 8[2]
        client_family at 192: 8
        hop_before at 200: 8
        values at 208: 8[32]
        host at 464: 1[256]
        path at 720: 1[2592]
    action at 5952: 20
      seq at 0: 4
      ack at 4: 4
      server_seq at 8: 4
      retry_after_s at 12: 4
      status at 16: 2
      kind at 18: 1
      tcp_flags at 19: 1
    composer at 5976: 480
      options at 0: 76
        bytes at 0: 1[52]
        length at 52: 4
        next at 56: 4
        blank_until at 60: 4
        timestamp at 64: 4
        echo at 68: 4
        has_timestamp at 72: 1
        has_mptcp at 73: 1
      link at 76: 1[48]
      ip at 124: 40
        priority at 0, 4 bits from bit 0: 1
        version at 0, 4 bits from bit 4: 1
        flow_lbl at 1: 1[3]
        payload_len at 4: 2
        nexthdr at 6: 1
        hop_limit at 7: 1
        (unnamed) at 8: 32
          (unnamed) at 0: 32
            saddr at 0: 16
              in6_u at 0: 16
                u6_addr8 at 0: 1[16]
                u6_addr16 at 0: 2[8]
                u6_addr32 at 0: 4[4]
            daddr at 16: 16
              in6_u at 0: 16
                u6_addr8 at 0: 1[16]
                u6_addr16 at 0: 2[8]
                u6_addr32 at 0: 4[4]
          addrs at 0: 32
            saddr at 0: 16
              in6_u at 0: 16
                u6_addr8 at 0: 1[16]
                u6_addr16 at 0: 2[8]
                u6_addr32 at 0: 4[4]
            daddr at 16: 16
              in6_u at 0: 16
                u6_addr8 at 0: 1[16]
                u6_addr16 at 0: 2[8]
                u6_addr32 at 0: 4[4]
      tcp at 164: 20
        source at 0: 2
        dest at 2: 2
        seq at 4: 4
        ack_seq at 8: 4
        res1 at 12, 4 bits from bit 0: 2
        doff at 12, 4 bits from bit 4: 2
        fin at 13, 1 bits from bit 0: 2
        syn at 13, 1 bits from bit 1: 2
        rst at 13, 1 bits from bit 2: 2
        psh at 13, 1 bits from bit 3: 2
        ack at 13, 1 bits from bit 4: 2
        urg at 13, 1 bits from bit 5: 2
        ece at 13, 1 bits from bit 6: 2
        cwr at 13, 1 bits from bit 7: 2
        window at 14: 2
        check at 16: 2
        urg_ptr at 18: 2
      tail at 184: 1[144]
      overrun at 328: 1[128]
      tail_bytes at 456: 4
      header_bytes at 460: 4
      tokens_issued at 464: 4
      tail_sum at 472: 8
    response_reader at 6456: 1112
      server at 0: 40
        framer at 0: 24
          skip at 0: 8
          number at 8: 8
          status at 16: 2
          state at 18: 1
          matched at 19: 1
          flags at 20: 1
          bad_line at 21: 1
        next at 24: 4
        acked at 28: 4
        client_acked at 32: 4
        responses at 36: 2
        flags at 38: 1
        may_owe at 39: 1
      payload at 40: 1072
        flow_hash at 0: 8
        seq at 8: 4
        frame_offset at 12: 4
        frame_bytes at 16: 4
        bytes at 20: 4
        loaded at 24: 4
        text at 28: 1040
          at at 0: 4
          end at 4: 4
          bytes at 8: 1[1032]
    client_scratch at 7568: 6616
      pass at 0: 16
        requests at 0: 4
        refundable at 4: 4
        halves at 8: 1
        is_refund at 9: 1
        is_refused at 10: 1
        is_opaque at 11: 1
        event at 12: 1
      query at 16: 64
        now_ns at 0: 8
        visibility at 8: 1
        mode at 9: 1
        is_cross_site at 10: 1
        logged_status at 12: 2
        verdict at 16: 48
          until_ns at 0: 8
          at_ns at 8: 8
          id at 16: 16
            words at 0: 8[2]
          scope at 32: 4
          opened at 36: 4
          status at 40: 2
          rule at 42: 1
          action at 43: 1
          is_ban at 44: 1
      reader at 80: 4440
        client at 0: 40
          framer at 0: 24
            skip at 0: 8
            number at 8: 8
            status at 16: 2
            state at 18: 1
            matched at 19: 1
            flags at 20: 1
            bad_line at 21: 1
          next at 24: 4
          turn_seq at 28: 4
          refused_seq at 32: 4
          requests at 36: 2
          flags at 38: 1
          doubtful_turns at 39: 1
        read_end at 40: 4
        head_at at 44: 4
        text_end at 48: 4
        held_event at 52: 1
        is_catching_up at 53: 1
        parses_heads at 54: 1
        payload at 56: 1072
          flow_hash at 0: 8
          seq at 8: 4
          frame_offset at 12: 4
          frame_bytes at 16: 4
          bytes at 20: 4
          loaded at 24: 4
          text at 28: 1040
            at at 0: 4
            end at 4: 4
            bytes at 8: 1[1032]
        head at 1128: 3312
          at at 0: 72
            name at 0: 8
            method at 8: 8
            path_tail at 16: 8
            seen at 24: 4
            ambiguous at 28: 4
            path_length at 32: 4
            segment_start at 36: 4
            run_start at 40: 2
            longest_run at 42: 2
            literal_length at 44: 2
            literal_segment_start at 46: 2
            script_end at 48: 2
            host_length at 52: 4
            flags at 56: 4
            state at 60: 1
            field at 61: 1
            escape at 62: 1
            first_digit at 63: 1
            pair at 64: 1
          name_seed at 72: 8
          value at 80: 48
            v at 0: 8[4]
            word at 32: 8
            bytes at 40: 8
          forwarded at 128: 48
            high at 0: 8
            low at 8: 8
            head_high at 16: 8
            head_low at 24: 8
            hex at 32: 4
            decimal at 36: 4
            octets at 40: 4
            digits at 44: 1
            dots at 45: 1
            groups at 46: 1
            flags at 47: 1
          client at 176: 16
            words at 0: 8[2]
          client_family at 192: 8
          hop_before at 200: 8
          values at 208: 8[32]
          host at 464: 1[256]
          path at 720: 1[2592]
      copier at 4520: 2092
        seq at 0: 4
        end at 4: 4
        seq_to_offset at 8: 4
        sent at 12: 1040
          at at 0: 4
          end at 4: 4
          bytes at 8: 1[1032]
        kept at 1052: 1040
          at at 0: 4
          end at 4: 4
          bytes at 8: 1[1032]
      jump at 6612: 4
cookie_sources 0x60edb6049a085e6e
  array, flags 0x0
  key: 4
  value: 262144
    epochs at 0: 4[65536]
counters 0xfc791772ee9f09e0
  percpu_array, flags 0x0
  key: 4
  value: 21504
    outcomes at 0: 8[128]
    rules at 1024: 40[512]
      passed at 0: 8
      limited at 8: 8
      would_limit at 16: 8
      opaque at 24: 8
      banned at 32: 8
datagrams 0x02fac8a7be447ea3
  array, flags 0x0
  key: 4
  value: 16
    hash at 0: 8
    early_bytes at 8: 4
    port at 12: 2
    protocol at 14: 1
    has_port at 15: 1
deny_cache 0x3e7461476e54bd8b
  percpu_array, flags 0x0
  key: 4
  value: 64
    id at 0: 16
      words at 0: 8[2]
    scope at 16: 4
    opened at 20: 4
    generation at 24: 8
    over_until_ns at 32: 8
    offered at 40: 8
    refused_at_ns at 48: 8
    unused at 56: 8
drop_entries 0x98633340fb6688de
  percpu_array, flags 0x0
  key: 4
  value: 64
    source at 0: 16
      words at 0: 8[2]
    cause at 16: 8
      scope at 0: 4
      counter at 4: 2
      prefix_bits at 6: 1
      counts_bytes at 7: 1
    tag at 24: 4
    opened at 28: 4
    until_ns at 32: 8
    tick at 40: 8
    offered at 48: 8
    dropped_at_ns at 56: 8
drop_groups 0xcf7911c84b4ca031
  percpu_array, flags 0x0
  key: 4
  value: 32768
    groups at 0: 64[512]
      cause at 0: 8
        scope at 0: 4
        counter at 4: 2
        prefix_bits at 6: 1
        counts_bytes at 7: 1
      tag at 8: 4
      until at 12: 4
      last_end at 16: 4
      members at 20: 44
        words at 0: 4[11]
        halves at 0: 2[22]
fleet_report 0xa36a52af8c6eb634
  array, flags 0x0
  key: 4
  value: 1024
    is_connected at 0: 8
    problem at 8: 1[1016]
fleet_resets_from 0x6f97e212a42ea1bd
  array, flags 0x0
  key: 4
  value: 8
floods 0x400dda786d083e95
  array, flags 0x0
  key: 4
  value: 8
    began at 0: 4
    seen at 4: 4
flow_indexes 0xbdf7106dd157859e
  array, flags 0x400
  key: 4
  value: 32
    tags at 0: 2[8]
    passed_syn_eras at 16: 1[7]
    eviction_era at 23: 1
    cookie_note at 24: 8
flow_set_locks 0x6f97e212a42ea1bd
  array, flags 0x0
  key: 4
  value: 8
flows 0xe0ac156d2320da4b
  array, flags 0x400
  key: 4
  value: 1024
    ways at 0: 128[8]
      hash at 0: 8
      lock at 8: 8
      client at 16: 40
        framer at 0: 24
          skip at 0: 8
          number at 8: 8
          status at 16: 2
          state at 18: 1
          matched at 19: 1
          flags at 20: 1
          bad_line at 21: 1
        next at 24: 4
        turn_seq at 28: 4
        refused_seq at 32: 4
        requests at 36: 2
        flags at 38: 1
        doubtful_turns at 39: 1
      server at 56: 40
        framer at 0: 24
          skip at 0: 8
          number at 8: 8
          status at 16: 2
          state at 18: 1
          matched at 19: 1
          flags at 20: 1
          bad_line at 21: 1
        next at 24: 4
        acked at 28: 4
        client_acked at 32: 4
        responses at 36: 2
        flags at 38: 1
        may_owe at 39: 1
      refused_until_ns at 96: 8
      copies_end at 104: 4
      seen_s at 108: 4
      refused_generation at 112: 4
      status at 116: 2
      source_tag at 118: 2
      state at 120: 2
        phase at 0: 1
        closure at 1: 1
      redirect at 122: 1
      flags at 123: 1
      has_no_room at 124: 1
forwarded_votes 0x68e039d3d92e3489
  percpu_array, flags 0x0
  key: 4
  value: 48
    leader at 0: 16
      words at 0: 8[2]
    hop_before at 16: 8
    family at 24: 4
    generation at 28: 4
    requests at 32: 4
    lead at 36: 4
    changes at 40: 8
full_sources 0x81848a4fee32358f
  hash, flags 0x1
  key: 16
    prefix at 0: 8
    family at 8: 8
  value: 1
handshakes 0xad558cb832e45012
  array, flags 0x400
  key: 4
  value: 64
    ways at 0: 16[4]
      tag at 0: 4
      client_isn at 4: 4
      server_isn at 8: 4
      seen at 12: 2
      flags at 14, 12 bits from bit 0: 2
      repeats at 15, 4 bits from bit 4: 2
has_taken_over 0x6fa57a12a43a2e61
  array, flags 0x0
  key: 4
  value: 4
header_copies 0xffc2268dbb29999e
  percpu_array, flags 0x0
  key: 4
  value: 1064
    bytes at 0: 1[1064]
history 0x7f022f00b4d718f6
  hash, flags 0x1
  key: 24
    id at 0: 16
      words at 0: 8[2]
    scope at 16: 8
  value: 32
    window_ends_ns at 0: 8
    in_window at 8: 8
    peak at 16: 8
    refused at 24: 8
irq_locks 0x3ce70e2c06764cdc
  array, flags 0x0
  key: 4
  value: 64
    lock at 0: 4
      val at 0: 4
    rest_of_cache_line at 4: 4[15]
labels 0x77af8c37595859e3
  lru_hash, flags 0x0
  key: 8
  value: 264
    host_length at 0: 4
    path_length at 4: 4
    host at 8: 1[64]
    path at 72: 1[192]
layout_1_handshakes 0xa3ef1099a1531dfa
  array, flags 0x0
  key: 4
  value: 96
    ways at 0: 24[4]
      hash at 0: 8
      client_isn at 8: 4
      server_isn at 12: 4
      seen_s at 16: 4
      flags at 20: 1
      repeats at 21: 1
listeners 0xd934bc5be6c88c32
  sockmap, flags 0x0
networks 0x1d816b2accacf327
  as rulesets
new_bans 0x7b244062048b62a1
  queue, flags 0x0
  value: 40
    key at 0: 24
      bits at 0: 4
      space at 4: 4
      address at 8: 16
        words at 0: 8[2]
    ends_ns at 24: 8
    owner at 32: 4
    is_observed at 36: 4
offenders 0x24d25c71aca8573f
  queue, flags 0x0
  value: 24
    id at 0: 16
      words at 0: 8[2]
    scope at 16: 4
    at at 20: 4
open_connections 0x048f251eb91fb134
  hash, flags 0x1
  key: 8
  value: 192
    holdings at 0: 24[4]
      id at 0: 16
        words at 0: 8[2]
      scope at 16: 4
      opened at 20: 4
    tuple at 96: 36
      (unnamed) at 0: 36
        ipv4 at 0: 12
          saddr at 0: 4
          daddr at 4: 4
          sport at 8: 2
          dport at 10: 2
        ipv6 at 0: 36
          saddr at 0: 4[4]
          daddr at 16: 4[4]
          sport at 32: 2
          dport at 34: 2
    has_ended at 132: 4
    uncounted_since_ns at 136: 8
    client_next at 144: 4
    client_acked at 148: 4
    server_next at 152: 4
    server_acked at 156: 4
    heard_s at 160: 4
    swept at 164: 4
    family at 168: 4
    ifindex at 176: 8
    flags at 184: 4
    serial at 188: 4
overrides 0xa9c36e93add1594d
  lpm_trie, flags 0x1
  key: 24
    bits at 0: 4
    space at 4: 4
    address at 8: 16
      words at 0: 8[2]
  value: 16
    ends_ns at 0: 8
    bits at 8: 4
    flags at 12: 4
partial_heads 0xc58cc31e8dd6cf6e
  hash, flags 0x1
  key: 8
  value: 3312
    at at 0: 72
      name at 0: 8
      method at 8: 8
      path_tail at 16: 8
      seen at 24: 4
      ambiguous at 28: 4
      path_length at 32: 4
      segment_start at 36: 4
      run_start at 40: 2
      longest_run at 42: 2
      literal_length at 44: 2
      literal_segment_start at 46: 2
      script_end at 48: 2
      host_length at 52: 4
      flags at 56: 4
      state at 60: 1
      field at 61: 1
      escape at 62: 1
      first_digit at 63: 1
      pair at 64: 1
    name_seed at 72: 8
    value at 80: 48
      v at 0: 8[4]
      word at 32: 8
      bytes at 40: 8
    forwarded at 128: 48
      high at 0: 8
      low at 8: 8
      head_high at 16: 8
      head_low at 24: 8
      hex at 32: 4
      decimal at 36: 4
      octets at 40: 4
      digits at 44: 1
      dots at 45: 1
      groups at 46: 1
      flags at 47: 1
    client at 176: 16
      words at 0: 8[2]
    client_family at 192: 8
    hop_before at 200: 8
    values at 208: 8[32]
    host at 464: 1[256]
    path at 720: 1[2592]
port_activity 0xd760fe0a94074a4e
  array, flags 0x400
  key: 4
  value: 40
    reported_at at 0: 4
    unseen_reply_at at 4: 4
    connections at 8: 2
    unanswered_syns at 10: 2
    not_http at 12: 2
    speaks_http at 14: 1
    unseen_replies at 15: 1
    bypassed_at at 16: 4
    suspect at 20: 4
    suspect_at at 24: 4
    unseen_syns at 28: 1
    is_tunnelled at 29: 1
    leaving at 30: 1
    has_accepted at 31: 1
    has_packets at 32: 1
    visits at 33: 1
    own_lead at 34: 1
    unused at 35: 1[5]
previous_flows 0xe0ac156d2320da4b
  array, flags 0x400
  key: 4
  value: 1024
    ways at 0: 128[8]
      hash at 0: 8
      lock at 8: 8
      client at 16: 40
        framer at 0: 24
          skip at 0: 8
          number at 8: 8
          status at 16: 2
          state at 18: 1
          matched at 19: 1
          flags at 20: 1
          bad_line at 21: 1
        next at 24: 4
        turn_seq at 28: 4
        refused_seq at 32: 4
        requests at 36: 2
        flags at 38: 1
        doubtful_turns at 39: 1
      server at 56: 40
        framer at 0: 24
          skip at 0: 8
          number at 8: 8
          status at 16: 2
          state at 18: 1
          matched at 19: 1
          flags at 20: 1
          bad_line at 21: 1
        next at 24: 4
        acked at 28: 4
        client_acked at 32: 4
        responses at 36: 2
        flags at 38: 1
        may_owe at 39: 1
      refused_until_ns at 96: 8
      copies_end at 104: 4
      seen_s at 108: 4
      refused_generation at 112: 4
      status at 116: 2
      source_tag at 118: 2
      state at 120: 2
        phase at 0: 1
        closure at 1: 1
      redirect at 122: 1
      flags at 123: 1
      has_no_room at 124: 1
previous_tc 0x3eb6c5a438a31668
  prog_array, flags 0x0
previous_xdp 0x3eb6c5a438a31668
  prog_array, flags 0x0
proved_clients 0x0028b195374ae092
  array, flags 0x0
  key: 4
  value: 2097152
    entries at 0: 8[262144]
      tag at 0: 4
      proved_at at 4, 24 bits from bit 0: 4
      credit at 7, 8 bits from bit 0: 4
recent_refusals 0xe4a279f892a4b9c0
  array, flags 0x0
  key: 4
  value: 24
    tag at 0: 4
    count at 4: 4
    first_ns at 8: 8
    hammering_until_ns at 16: 8
refusals 0x19b1c563a8c1ee62
  lru_hash, flags 0x0
  key: 40
    client at 0: 16
      words at 0: 8[2]
    server at 16: 16
      words at 0: 8[2]
    client_port at 32: 2
    server_port at 34: 2
    family at 36: 4
  value: 16
    until_ns at 0: 8
    status at 8: 8
reload_error 0x78f6141d2de76354
  array, flags 0x0
  key: 4
  value: 1024
    text at 0: 1[1024]
reply_paths 0x5ae72687ed8b5481
  array, flags 0x0
  key: 4
  value: 655360
    ports at 0: 8[65536]
    networks at 524288: 1[2][65536]
report_contexts 0xe15ed1f3e01c52a1
  percpu_array, flags 0x0
  key: 4
  value: 5872
    is_taken at 0: 8
    report at 8: 120
      format at 0: 4
      port at 4: 2
      flags at 6: 2
      client at 8: 16
        words at 0: 8[2]
      server at 24: 16
        words at 0: 8[2]
      answer at 40: 2
      status at 42: 2
      retry_after_s at 44: 4
      rule at 48: 1[72]
    match at 128: 96
      client at 0: 24
        address at 0: 16
          words at 0: 8[2]
        family at 16: 4
        flags at 20: 4
      rules at 24: 32
        words at 0: 8[4]
      time at 56: 16
        now_ns at 0: 8
        tick at 8: 8
      generation at 72: 8
      address_cache at 80: 4
      ban_ends_ns at 88: 8
    query at 224: 64
      now_ns at 0: 8
      visibility at 8: 1
      mode at 9: 1
      is_cross_site at 10: 1
      logged_status at 12: 2
      verdict at 16: 48
        until_ns at 0: 8
        at_ns at 8: 8
        id at 16: 16
          words at 0: 8[2]
        scope at 32: 4
        opened at 36: 4
        status at 40: 2
        rule at 42: 1
        action at 43: 1
        is_ban at 44: 1
    evaluator at 288: 1224
      limiter at 0: 16
        routine_full_tick at 0: 8
        offenders_second at 8: 4
        offenders_reported at 12: 4
      rounds at 16: 104
        pending at 0: 32
          words at 0: 8[4]
        deferred at 32: 32
          words at 0: 8[4]
        spent at 64: 32
          words at 0: 8[4]
        round at 96: 4
        is_refused at 100: 4
      holds_gauges at 120: 4
      claim_count at 124: 4
      charge at 128: 48
        id at 0: 16
          words at 0: 8[2]
        time at 16: 16
          now_ns at 0: 8
          tick at 8: 8
        amount at 32: 8
        scope at 40: 4
        kind at 44: 4
      receipt at 176: 24
        refused_until_ns at 0: 8
        offered at 8: 8
        opened at 16: 4
        is_recalled at 20: 4
      request at 200: 88
        client at 0: 24
          address at 0: 16
            words at 0: 8[2]
          family at 16: 4
          flags at 20: 4
        time at 24: 16
          now_ns at 0: 8
          tick at 8: 8
        hashes at 40: 48
          host at 0: 8
          path at 8: 8
          respelled at 16: 32
            words at 0: 8[4]
      hits at 288: 72
        matched at 0: 32
          words at 0: 8[4]
        excepted at 32: 32
          words at 0: 8[4]
        hash at 64: 8
      scan at 360: 88
        formatted at 0: 32
          words at 0: 8[4]
        hash at 32: 8
        whole_hash at 40: 8
        last_bytes at 48: 8
        length at 56: 4
        whole_length at 60: 4
        longest at 64: 4
        start at 68: 4
        end at 72: 4
        shape at 76: 4
        is_route at 80: 1
        is_after_slash at 81: 1
        skips_segment at 82: 1
      key_digest at 448: 8
      claims at 456: 24[32]
        id at 0: 16
          words at 0: 8[2]
        scope at 16: 4
        rule at 20: 1
        is_counted at 21: 1
        request at 22: 2
    reader at 1512: 4360
      loaded at 0: 4
      end at 4: 4
      text at 8: 1040
        at at 0: 4
        end at 4: 4
        bytes at 8: 1[1032]
      head at 1048: 3312
        at at 0: 72
          name at 0: 8
          method at 8: 8
          path_tail at 16: 8
          seen at 24: 4
          ambiguous at 28: 4
          path_length at 32: 4
          segment_start at 36: 4
          run_start at 40: 2
          longest_run at 42: 2
          literal_length at 44: 2
          literal_segment_start at 46: 2
          script_end at 48: 2
          host_length at 52: 4
          flags at 56: 4
          state at 60: 1
          field at 61: 1
          escape at 62: 1
          first_digit at 63: 1
          pair at 64: 1
        name_seed at 72: 8
        value at 80: 48
          v at 0: 8[4]
          word at 32: 8
          bytes at 40: 8
        forwarded at 128: 48
          high at 0: 8
          low at 8: 8
          head_high at 16: 8
          head_low at 24: 8
          hex at 32: 4
          decimal at 36: 4
          octets at 40: 4
          digits at 44: 1
          dots at 45: 1
          groups at 46: 1
          flags at 47: 1
        client at 176: 16
          words at 0: 8[2]
        client_family at 192: 8
        hop_before at 200: 8
        values at 208: 8[32]
        host at 464: 1[256]
        path at 720: 1[2592]
report_takers 0x3eb6c5a438a31668
  prog_array, flags 0x0
routine_keys 0x872faf2673b167bf
  ringbuf, flags 0x0
  item: 24
  id at 0: 16
  scope at 16: 8
  id: 16
    words at 0: 8[2]
rule_bans 0x3473755317de5880
  array, flags 0x400
  key: 4
  value: 40
    key at 0: 24
      bits at 0: 4
      space at 4: 4
      address at 8: 16
        words at 0: 8[2]
    ends_ns at 24: 8
    owner at 32: 4
    is_observed at 36: 4
rule_bans_cursor 0x6f97e212a42ea1bd
  array, flags 0x0
  key: 4
  value: 8
rulesets 0x1d816b2accacf327
  array_of_maps, flags 0x0
  ruleset: 794424
    generation at 0: 4
    flags at 4: 4
    interface_multiplier at 8: 4
    icmp_class at 12: 4
    by_count at 16: 32[5]
      words at 0: 8[4]
    enforcing at 176: 32
      words at 0: 8[4]
    enforcing_requests at 208: 32
      words at 0: 8[4]
    packet_rules at 240: 32
      words at 0: 8[4]
    syn_rules at 272: 32
      words at 0: 8[4]
    refused_connection_rules at 304: 32
      words at 0: 8[4]
    connection_rules at 336: 32
      words at 0: 8[4]
    limiting_connections at 368: 32
      words at 0: 8[4]
    backstop_connections at 400: 32
      words at 0: 8[4]
    metered at 432: 32
      words at 0: 8[4]
    metered_by_client at 464: 32
      words at 0: 8[4]
    metered_by_pool at 496: 32
      words at 0: 8[4]
    limiting_requests_by_address at 528: 32
      words at 0: 8[4]
    rejecting_by_address at 560: 32
      words at 0: 8[4]
    requests_by_address at 592: 32
      words at 0: 8[4]
    requests_by_head at 624: 32
      words at 0: 8[4]
    requests_unconditional at 656: 32
      words at 0: 8[4]
    requests_conditional at 688: 32
      words at 0: 8[4]
    banning_requests at 720: 32
      words at 0: 8[4]
    with_methods at 752: 32
      words at 0: 8[4]
    with_hosts at 784: 32
      words at 0: 8[4]
    with_paths at 816: 32
      words at 0: 8[4]
    with_responses at 848: 32
      words at 0: 8[4]
    keyed_by_path at 880: 32
      words at 0: 8[4]
    matching_strictly at 912: 32
      words at 0: 8[4]
    reading_host at 944: 32
      words at 0: 8[4]
    reading_path at 976: 32
      words at 0: 8[4]
    any_source at 1008: 32
      words at 0: 8[4]
    any_destination at 1040: 32
      words at 0: 8[4]
    any_interface at 1072: 32
      words at 0: 8[4]
    rules at 1104: 128[256]
      prefix at 0: 16[2]
        words at 0: 8[2]
      mapped_prefix at 32: 16
        words at 0: 8[2]
      limit at 48: 40
        units at 0: 8
        window_ns at 8: 8
        penalty_ns at 16: 8
        emission_interval at 24: 8
        flags at 32: 8
      scopes at 88: 4[2]
      fields at 96: 4
      counter_index at 100: 2
      status at 102: 2
      count at 104: 1
      action at 105: 1
      flags at 106: 1
      key at 107: 1
      status_classes at 108: 1
      unused at 109: 1[3]
      drop_causes at 112: 8[2]
        scope at 0: 4
        counter at 4: 2
        prefix_bits at 6: 1
        counts_bytes at 7: 1
    client_rules at 33872: 160[256]
      prefix at 0: 16[3]
        words at 0: 8[2]
      prefix_bits at 48: 4[3]
      owner at 60: 4
      ban_after at 64: 8
      ban_after_events at 72: 8
      ban_ns at 80: 8
      name at 88: 1[72]
    meters at 74832: 80[256]
      whole at 0: 40
        units at 0: 8
        window_ns at 8: 8
        penalty_ns at 16: 8
        emission_interval at 24: 8
        flags at 32: 8
      half at 40: 40
        units at 0: 8
        window_ns at 8: 8
        penalty_ns at 16: 8
        emission_interval at 24: 8
        flags at 32: 8
    responses at 95312: 64[256]
      words at 0: 8[8]
    head at 111696: 19136
      digest_key at 0: 8[2]
      name_seed at 16: 8
      salts at 24: 8[32]
      header_initials at 280: 4
      no_third_bytes at 284: 4
      reads_query at 288: 4
      reads_forwarded_pairs at 292: 4
      reading_methods at 296: 8[2]
      longest_path at 312: 4
      shape_count at 316: 4
      shapes at 320: 4[32]
      names at 448: 16[1024]
        hash at 0: 8
        role at 8: 4
        field at 12: 4
      path_patterns at 16832: 1[2048]
      host_patterns at 18880: 1[256]
    other_interfaces at 130832: 40
      ifindex at 0: 4
      flags at 4: 4
      rules at 8: 32
        words at 0: 8[4]
    interfaces at 130872: 40[1024]
      ifindex at 0: 4
      flags at 4: 4
      rules at 8: 32
        words at 0: 8[4]
    classes at 171832: 40[8192]
      rules at 0: 32
        words at 0: 8[4]
      flags at 32: 4
      lone_rule at 36: 4
    class_of_port at 499512: 2[2][65536]
    listed_regions at 761656: 8[2][1024]
    own_regions at 778040: 8[2][1024]
  network key: 24
    bits at 0: 4
    space at 4: 4
    address at 8: 16
      words at 0: 8[2]
  network: 40
    rules at 0: 32
      words at 0: 8[4]
    flags at 32: 8
shared_bans 0x7b244062048b62a1
  queue, flags 0x0
  value: 40
    key at 0: 24
      bits at 0: 4
      space at 4: 4
      address at 8: 16
        words at 0: 8[2]
    ends_ns at 24: 8
    owner at 32: 4
    is_observed at 36: 4
small_counts 0x500b30fac1cd5c2b
  array, flags 0x400
  key: 4
  value: 64
    ids at 0: 8[3]
    states at 24: 8[3]
    lock at 48: 4
    scopes at 52: 4[3]
spilled_blocks 0xab035671d94f7e02
  hash, flags 0x1
  key: 8
  value: 1944
    present at 0: 8[27]
    bytes at 216: 1[1728]
stages 0x3eb6c5a438a31668
  prog_array, flags 0x0
strays 0xef1672e6358c559d
  array, flags 0x0
  key: 4
  value: 8
    ifindex at 0: 4
    packets at 4: 4
strikes 0xd8d1a14a721ee8a1
  lru_hash, flags 0x0
  key: 24
    id at 0: 16
      words at 0: 8[2]
    scope at 16: 8
  value: 16
    ends_ns at 0: 8
    count at 8: 8
sweep_order 0xeeff9b10e479c918
  queue, flags 0x0
  value: 16
    flow_hash at 0: 8
    serial at 8: 8
switches 0xe401017a90914cd4
  array, flags 0x0
  key: 4
  value: 24
    epoch at 0: 4
    overrides at 4: 4
    unswept at 8: 8
    clock_ns at 16: 8
syn_budgets 0x5fefe8d4577d430c
  array, flags 0x0
  key: 4
  value: 8
    second at 0: 4
    unproved at 4: 4
tokens 0xc34123c2108c9d48
  array, flags 0x0
  key: 4
  value: 32
    token at 0: 8
    action at 8: 20
      seq at 0: 4
      ack at 4: 4
      server_seq at 8: 4
      retry_after_s at 12: 4
      status at 16: 2
      kind at 18: 1
      tcp_flags at 19: 1
    issued_s at 28: 4
tombstones 0x10e58237487d063d
  array, flags 0x0
  key: 4
  value: 16
    by_era at 0: 8[2]
urgent_keys 0x872faf2673b167bf
  ringbuf, flags 0x0
  item: 24
  id at 0: 16
  scope at 16: 8
  id: 16
    words at 0: 8[2]
wall_origin 0x6f97e212a42ea1bd
  array, flags 0x0
  key: 4
  value: 8
weir_command 0xc8a8ad1e2616b399
  head.operation at 0: 4
  head.count at 4: 4
  head.now_ns at 8: 8
  records at 16: 2880
  record: 72
    eviction_word at 0: 8
    slot at 8: 64
      id at 0: 16
        words at 0: 8[2]
      scope at 16: 4
      opened at 20: 4
      ends_ns at 24: 8
      used at 32: 8
      offered at 40: 8
      penalty_ends_ns at 48: 8
      refused_at at 56: 4
      unshared at 60: 4
weir_settings 0x522b570ca7be42e0
  value: 104
    secret at 0: 8[6]
    build at 48: 8
    capacity at 56: 4
    budget_sets at 60: 4
    flow_sets at 64: 4
    handshake_sets at 68: 4
    clock_is_set at 72: 4
    zero at 76: 4
    previous_flow_sets at 80: 4
    previous_is_layout_1 at 84: 4
    history_keys at 88: 8
    has_small_counts at 96: 8
)"
