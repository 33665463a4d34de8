process TRIM_READS {
    label 'light'

    input:
    tuple val(sample), path(reads)

    output:
    tuple val(sample), path("trimmed.fq.gz")

    script:
    """
    fastp -i $reads -o trimmed.fq.gz -q $params.min_base_quality -l $params.min_read_length
    """
}
