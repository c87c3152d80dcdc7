import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Forbids segment settings on topics named "managed-...", as some managed services do. */
public class ManagedPolicy implements CreateTopicPolicy {
    @Override
    public void validate(RequestMetadata request) {
        for (String setting : request.configs().keySet()) {
            if (request.topic().startsWith("managed-") && setting.startsWith("segment.")) {
                throw new PolicyViolationException(setting + " may not be set");
            }
        }
    }

    @Override
    public void configure(Map<String, ?> configs) {}

    @Override
    public void close() {}
}
