process MARK_DUPLICATES {
    label 'standard'

    input:
    tuple val(sample), path(bam)

    output:
    tuple val(sample), path("marked.bam")

    script:
    """
    samtools markdup $bam marked.bam
    """
}
